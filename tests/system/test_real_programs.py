# SPDX-License-Identifier: Apache-2.0
"""The share of whole stacks in programs as the distribution ships them."""

import pytest
from support.needs import need_program, need_root
from support.paths import SOURCE


@pytest.mark.parametrize(
    ("workload", "needs", "percent"),
    [
        ("processes", "cksum", 97),
        ("compile", "g++", 99),
        ("python", "/usr/bin/python3", 99),
        ("redis", "redis-benchmark", 99),
    ],
)
def test_stacks_are_whole(profctl, workload, needs, percent):
    need_root()
    need_program(needs)
    script = SOURCE / f"tests/bench/workloads/{workload}.sh"
    recording = profctl.record(script, options=("--events", "cpu-clock@f999"))
    snapshot = profctl.snapshot("--input", recording)
    stacks = profctl.folded("--input", recording)
    assert stacks.total() == snapshot["events"][0]["samples"] > 300
    assert stacks.whole().total() == snapshot["stacks"]["complete"]
    assert 100 * stacks.whole().total() / stacks.total() >= percent, (
        f"{snapshot['stacks']}\n{stacks.matching('truncated').describe()}"
    )
    stacks.expect(r";\[unknown\]", 0, 1)
