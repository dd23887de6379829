# SPDX-License-Identifier: Apache-2.0
"""How long `profctl snapshot` takes for a running session with 1,000 processes."""

import subprocess
import time

from harness import FAST, Bench, running_profd, workspace
from support.daemon import Daemon
from support.workspace import release


def measure(profd: Daemon, session: str) -> float:
    started = time.monotonic()
    profd.run("snapshot", "--session", session, stdout=subprocess.DEVNULL)
    return 1e3 * (time.monotonic() - started)


def run(bench: Bench) -> None:
    with running_profd() as profd, workspace() as work:
        work.compile("busy.c")
        # The shell stays, so that the session does not end with its target.
        script = "for _ in {1..1000}; do ./busy 3; done; echo held; read -r || true"
        shell = work.spawn_held("bash", "-c", f"echo held; read -r; {script}")
        with profd.session(*FAST, "--pid", shell.pid) as session:
            release(shell)
            n_processes = len(profd.snapshot("--session", session)["processes"])
            times = [measure(profd, session) for _ in range(5 * bench.n_runs)]
    bench.report(f"{n_processes} processes", times, "ms", "50")
