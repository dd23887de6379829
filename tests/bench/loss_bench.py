# SPDX-License-Identifier: Apache-2.0
"""Samples that are lost, or that lose their stacks, with every CPU compiling at 4,999 Hz."""

import time

from harness import N_CPUS, Bench, looping, running_profd


def measure(bench: Bench) -> tuple[float, float, float]:
    with running_profd() as profd, looping([bench.workload("compile")] * N_CPUS):
        with profd.session("--events", "cpu-clock@f4999") as session:
            time.sleep(bench.seconds(15))
        snapshot = profd.snapshot("--session", session, "--limit", 1)
    event, causes = snapshot["events"][0], snapshot["stacks"]["truncated"]
    return (
        event["samples"] / snapshot["range"]["covered_seconds"],
        event["lost"],
        causes.get("queue-full", 0) + causes.get("resolver-late", 0),
    )


def run(bench: Bench) -> None:
    rates, lost, cut = zip(*bench.repeat(measure, bench), strict=True)
    bench.report("taken", rates, "samples a second")
    bench.report("lost", lost, "samples", "0")
    bench.report("stacks cut because profd fell behind", cut, "samples")
