# SPDX-License-Identifier: Apache-2.0
"""How often profd wakes on an idle machine, and what it holds then."""

import os
import time

from harness import Bench, add_up, cpu_seconds, memory_mb, running_profd
from support.daemon import Daemon
from support.processes import status_number


def measure(bench: Bench, profd: Daemon) -> tuple[float, float, float]:
    def n_sleeps(pid: int) -> int:
        threads = os.listdir(f"/proc/{pid}/task")
        return sum(status_number(int(tid), "voluntary_ctxt_switches") for tid in threads)

    sleeps, cpu, started = add_up(profd, n_sleeps), cpu_seconds(profd), time.monotonic()
    time.sleep(bench.seconds(20))
    seconds = time.monotonic() - started
    return (
        (add_up(profd, n_sleeps) - sleeps) / seconds,
        1e3 * (cpu_seconds(profd) - cpu) / seconds,
        memory_mb(profd),
    )


def run(bench: Bench) -> None:
    with running_profd() as profd:
        # No machine is quite idle, and the first samples of its daemons go to the resolver.
        time.sleep(bench.seconds(40))
        wakeups, cpu, memory = zip(*bench.repeat(measure, bench, profd), strict=True)
    bench.report("wake-ups", wakeups, "a second", "5")
    bench.report("CPU time", cpu, "ms a second")
    bench.report("memory", memory, "MB")
