# SPDX-License-Identifier: Apache-2.0
"""The bytes that a stored sample takes, with its stack.

Each figure is the size of a stored session, with headers and names, over its samples. Names and
stacks are stored once in a segment, which at 49 Hz has ten minutes, in 120 appends. To take one
minute instead, the sessions sample and append ten times as fast. The workloads run side by side.
"""

import subprocess
import time

from harness import Bench, running_profd, workspace
from support.workspace import finish

TARGETS = {"redis": "16", "compile": "48"}
SPEED = 10
LOOP = 'until ((SECONDS >= $1)); do "$0"; done'


def run(bench: Bench) -> None:
    seconds = int(bench.seconds(600 / SPEED))
    with running_profd() as profd, workspace() as work:
        loops = []
        for name in TARGETS:
            command = ("bash", "-ec", LOOP, bench.workload(name), seconds)
            loops.append(work.spawn(*command, stdout=subprocess.DEVNULL))
            options = ("--events", f"cpu-clock@f{49 * SPEED}", "--duration", f"{seconds}s")
            profd.run("start", "--name", name, *options, "--pid", loops[-1].pid)

        # A reader makes profd append.
        for _ in range(seconds * SPEED // 5):
            time.sleep(5 / SPEED)
            profd.run("snapshot", "--session", "default", "--since", "now")
        for loop in loops:
            finish(loop)

        for name, target in TARGETS.items():
            n_samples = profd.snapshot("--session", name)["events"][0]["samples"]
            segments = (profd.state_dir / "sessions" / name).glob("*.profd")
            size = sum(path.stat().st_size for path in segments) / n_samples
            bench.report(f"{name}, {n_samples} samples", [size], "bytes per sample", target)
