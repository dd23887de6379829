# SPDX-License-Identifier: Apache-2.0
"""How much longer programs that switch often take under off-cpu, and under Linux perf.

perf takes a stack at every switch. Its file is bounded: a run that fills it is an error. Only the
workload's own time is compared, so the profilers' starts, ends and reports do not count.
"""

import statistics
import subprocess
from collections.abc import Sequence
from typing import Any, NamedTuple

from harness import Bench, workspace
from support.daemon import Profctl
from support.workspace import Workspace, words

PERF_MAX_BYTES = 2 << 30
N_ROUNDS = 100_000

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


def compare(bench: Bench, work: Workspace, name: str, command: Sequence[Any]) -> None:
    ways = {"alone": alone, "profd": with_profd, "perf": with_perf}
    runs: dict[str, list[Taken]] = {who: [] for who in ways}
    n_rounds = 2 if bench.is_quick else 4 * bench.n_runs
    lost = []
    for i in range(n_rounds):
        for who in (2 * list(ways))[i % 3 :][:3]:
            runs[who].append(ways[who](work, command))
        (event,) = Profctl(work.path).snapshot("--input", "recording.profd")["events"]
        lost.append(100 * event["lost"] / (event["lost"] + event["samples"]))

    for i, what in enumerate(("slower", "more CPU time")):
        usual = statistics.mean(each[i] for each in runs["alone"])
        for who, other in (("profd", "alone"), ("perf", "alone"), ("perf", "profd")):
            pairs = zip(runs[who], runs[other], strict=True)
            changes = [100 * (a[i] - b[i]) / usual for a, b in pairs]
            bench.report_change(f"{name}, {who} against {other}", changes, what)
    bench.report(f"{name}, profd", lost, "% of waits lost")


def run(bench: Bench) -> None:
    with workspace() as work:
        compare(bench, work, "pipe ping-pong", (work.compile("waits.c"), N_ROUNDS, "rounds"))
        compare(bench, work, "redis", (bench.workload("redis"),))
