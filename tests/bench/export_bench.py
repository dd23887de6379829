# SPDX-License-Identifier: Apache-2.0
"""Exports of a million generated samples to pprof and SQLite, and of ten times as many.

busy_host_tool.c describes the host. The larger database takes about 1 GB of scratch space.
"""

import statistics
import subprocess
import time

from harness import Bench, waited_for_cpu_seconds
from support.daemon import Profctl
from support.paths import program
from support.workspace import scratch_folder

END = 20000 * 86400
N_CPUS = 64
FREQUENCY = 49
TARGETS = {"pprof": "2", "sqlite": "10"}


def export(profctl: Profctl, form: str, seconds: int) -> tuple[float, float]:
    """Elapsed and CPU seconds for the latest `seconds` of the store."""
    path = profctl.home / "export"
    start, cpu = time.monotonic(), waited_for_cpu_seconds()
    profctl.run("export", "-f", form, "-o", path, "--since", f"@{END - seconds}", timeout=900)
    figures = time.monotonic() - start, waited_for_cpu_seconds() - cpu
    path.unlink()
    return figures


def run(bench: Bench) -> None:
    # Ten times this is under an hour, so nothing has been merged.
    seconds = 3 if bench.is_quick else 10**6 // (N_CPUS * FREQUENCY) + 1
    with scratch_folder() as home:
        profctl = Profctl(home)
        arguments = map(str, (profctl.state_dir, N_CPUS, 10 * seconds, END))
        subprocess.run([program("busy_host_tool"), *arguments], check=True)
        n_samples = profctl.snapshot("--since", f"@{END - seconds}")["events"][0]["samples"]

        for form, target in TARGETS.items():
            elapsed, cpu = zip(*bench.repeat(export, profctl, form, seconds), strict=True)
            bench.report(f"{form}, {n_samples} samples", elapsed, "s", target)
            bench.report("  CPU time", cpu, "s")
            longer = bench.repeat(export, profctl, form, 10 * seconds)
            ratios = [each / statistics.median(cpu) for _, each in longer]
            bench.report("  CPU time of ten times as many", ratios, "times", "12")
