# SPDX-License-Identifier: Apache-2.0
"""How much longer programs that switch often take under off-cpu, and under Linux perf.

perf takes a stack at every switch. Its file is bounded: a run that fills it is an error. Only the
workload's own time is compared, so the profilers' starts, ends and reports do not count.
"""

import subprocess
from collections.abc import Sequence
from typing import Any, NamedTuple

from harness import Bench, workspace
from support.daemon import Profctl
from support.workspace import Workspace, words

PERF_MAX_BYTES = 2 << 30
N_ROUNDS = 50_000

# Runs a command, and writes down how long it took: by the clock, in user code and in the kernel.
TIMED = ("bash", "-ec", 'TIMEFORMAT="%3R %3U %3S"; { time "$@" >/dev/null; } 2>seconds', "timed")


class Taken(NamedTuple):
    elapsed: float
    cpu: float


def taken(work: Workspace) -> Taken:
    elapsed, user, system = map(float, (work / "seconds").read_text().split()[-3:])
    return Taken(elapsed, user + system)


def alone(work: Workspace, command: Sequence[Any]) -> Taken:
    work.run(*TIMED, *command)
    return taken(work)


def with_profd(work: Workspace, command: Sequence[Any]) -> Taken:
    Profctl(work.path).record(*TIMED, *command, options=("--events", "off-cpu"))
    return taken(work)


def with_perf(work: Workspace, command: Sequence[Any]) -> Taken:
    sampling = ("--event=context-switches", "--count=1", "--call-graph=dwarf")
    output = ("--quiet", "--no-buildid", "--output=perf.data", f"--max-size={PERF_MAX_BYTES}B")
    try:
        perf = words(["perf", "record", *output, *sampling, "--", *TIMED, *command])
        subprocess.run(perf, cwd=work.path, check=False, timeout=300)
        if (work / "perf.data").stat().st_size >= PERF_MAX_BYTES:
            raise SystemExit("perf has filled its file, and ended the workload early")
    finally:
        (work / "perf.data").unlink(missing_ok=True)
    return taken(work)


def measure(work: Workspace, command: Sequence[Any]) -> dict[tuple[str, str], float]:
    """Percentages, by their label and unit."""
    before = alone(work, command)
    profiled = {"profd": with_profd(work, command), "perf": with_perf(work, command)}
    after = alone(work, command)
    figures = {}
    for i, unit in enumerate(("% slower", "% more CPU time")):
        for name, times in profiled.items():
            figures[name, unit] = 100 * (2 * times[i] / (before[i] + after[i]) - 1)
    (event,) = Profctl(work.path).snapshot("--input", "recording.profd")["events"]
    figures["profd", "% of waits lost"] = 100 * event["lost"] / (event["lost"] + event["samples"])
    return figures


def run(bench: Bench) -> None:
    with workspace() as work:
        commands = {
            "pipe ping-pong": (work.compile("waits.c"), N_ROUNDS, "rounds"),
            "redis": (bench.workload("redis"),),
        }
        for name, command in commands.items():
            runs = bench.repeat(measure, work, command)
            for who, unit in runs[0]:
                target = "less than perf" if (who, unit) == ("profd", "% slower") else ""
                bench.report(f"{name}, {who}", [each[who, unit] for each in runs], unit, target)
