# SPDX-License-Identifier: Apache-2.0
"""How much longer programs that switch often take under off-cpu, and under Linux perf.

perf takes a stack at every switch. Its file is bounded: a run that fills it is an error. Only the
workload's own time is compared, so the profilers' starts, ends and reports do not count.
"""

import subprocess
from collections.abc import Sequence
from typing import Any

from harness import Bench, workspace
from support.daemon import Profctl
from support.workspace import Workspace, words

PERF_MAX_BYTES = 2 << 30
N_ROUNDS = 50_000

# Runs a command, and writes down how long it took.
TIMED = ("bash", "-ec", 'TIMEFORMAT=%3R; { time "$@" >/dev/null; } 2>seconds', "timed")


def seconds_taken(work: Workspace) -> float:
    return float((work / "seconds").read_text().split()[-1])


def alone(work: Workspace, command: Sequence[Any]) -> float:
    work.run(*TIMED, *command)
    return seconds_taken(work)


def with_profd(work: Workspace, command: Sequence[Any]) -> float:
    Profctl(work.path).record(*TIMED, *command, options=("--events", "off-cpu"))
    return seconds_taken(work)


def with_perf(work: Workspace, command: Sequence[Any]) -> float:
    sampling = ("--event=context-switches", "--count=1", "--call-graph=dwarf")
    output = ("--quiet", "--no-buildid", "--output=perf.data", f"--max-size={PERF_MAX_BYTES}B")
    try:
        perf = words(["perf", "record", *output, *sampling, "--", *TIMED, *command])
        subprocess.run(perf, cwd=work.path, check=False, timeout=300)
        if (work / "perf.data").stat().st_size >= PERF_MAX_BYTES:
            raise SystemExit("perf has filled its file, and ended the workload early")
    finally:
        (work / "perf.data").unlink(missing_ok=True)
    return seconds_taken(work)


def measure(work: Workspace, command: Sequence[Any]) -> tuple[float, float, float]:
    """The slowdown with profd and with perf, and the share of waits that profd lost."""
    before = alone(work, command)
    ours, perfs = with_profd(work, command), with_perf(work, command)
    usual = (before + alone(work, command)) / 2
    (event,) = Profctl(work.path).snapshot("--input", "recording.profd")["events"]
    lost = event["lost"] / (event["lost"] + event["samples"])
    return 100 * (ours / usual - 1), 100 * (perfs / usual - 1), 100 * lost


def run(bench: Bench) -> None:
    with workspace() as work:
        commands = {
            "pipe ping-pong": (work.compile("waits.c"), N_ROUNDS, "rounds"),
            "redis": (bench.workload("redis"),),
        }
        for name, command in commands.items():
            ours, perfs, lost = zip(*bench.repeat(measure, work, command), strict=True)
            bench.report(f"{name}, profd", ours, "% slower", "less than perf")
            bench.report(f"{name}, perf", perfs, "% slower")
            bench.report(f"{name}, waits lost by profd", lost, "%")
