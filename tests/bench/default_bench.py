# SPDX-License-Identifier: Apache-2.0
"""What the `default` session costs with every CPU busy: its share of the machine, and memory."""

import itertools
import os
import time
from pathlib import Path

from harness import N_CPUS, Bench, cpu_seconds, looping, memory_mb, running_profd


def measure(bench: Bench, scripts: list[Path]) -> tuple[float, float]:
    one_for_each_cpu = list(itertools.islice(itertools.cycle(scripts), N_CPUS))
    with running_profd() as profd, looping(one_for_each_cpu):
        time.sleep(bench.seconds(15))
        started, before = time.monotonic(), cpu_seconds(profd)
        time.sleep(bench.seconds(50))
        share = (cpu_seconds(profd) - before) / (time.monotonic() - started) / os.cpu_count()
        return 100 * share, memory_mb(profd)


def run(bench: Bench) -> None:
    loads = {
        "compile and python": ([bench.workload("compile"), bench.workload("python")], "0.2"),
        "short processes": ([bench.workload("processes", "churn")], "0.5"),
    }
    for label, (scripts, target) in loads.items():
        shares, memories = zip(*bench.repeat(measure, bench, scripts), strict=True)
        bench.report(label, shares, "% of the machine", target)
        bench.report(f"{label}, memory", memories, "MB", f"{32 + 0.8 * os.cpu_count():.1f}")
