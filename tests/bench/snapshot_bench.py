# SPDX-License-Identifier: Apache-2.0
"""How long `profctl snapshot` takes for a running session with 1,000 processes."""

import subprocess
import time

from harness import FAST, Bench, running_profd, workspace


def run(bench: Bench) -> None:
    with running_profd() as profd, workspace() as work, profd.session(*FAST) as session:

        def measure() -> float:
            started = time.monotonic()
            profd.run("snapshot", "--session", session, stdout=subprocess.DEVNULL)
            return 1e3 * (time.monotonic() - started)

        work.compile("busy.c")
        work.shell("for _ in {1..1000}; do ./busy 3; done")
        n_processes = len(profd.snapshot("--session", session)["processes"])
        times = [measure() for _ in range(5 * bench.n_runs)]
    bench.report(f"{n_processes} processes", times, "ms", "50")
