# SPDX-License-Identifier: Apache-2.0
"""profd's CPU time for each sample at 999 Hz, once it is warm."""

import time
from pathlib import Path

from harness import FAST, Bench, looping, microseconds_per_sample, running_profd


def measure(bench: Bench, script: Path, keeps_default: bool) -> float:
    with running_profd() as profd:
        if not keeps_default:
            profd.run("stop", "default")
        with profd.session(*FAST) as session, looping([script]):
            time.sleep(bench.seconds(15))
            return microseconds_per_sample(profd, session, lambda: time.sleep(bench.seconds(10)))


def run(bench: Bench) -> None:
    for name, script in bench.workloads().items():
        target = "15" if name == "compile" else ""
        for label, keeps_default in ((name, False), (f"{name}, with the cost of `default`", True)):
            costs = bench.repeat(measure, bench, script, keeps_default)
            bench.report(label, costs, "µs per sample", target)
