# SPDX-License-Identifier: Apache-2.0
"""The CPU time of one scrape of /metrics, at the default limit of series.

A thousand copies of a program give that many names and files, each with enough samples for a
series. Then thousands of short processes fill the shared tables. Replies are gzipped.
"""

import shutil
import time

from harness import Bench, running_profd, workspace
from support.exporter import Exporter, named

N_SCRAPES = 100


def measure(exporter: Exporter) -> float:
    clock = ~exporter.pid << 3 | 2  # as clock_getcpuclockid() gives it
    connection = exporter.connect()
    before = time.clock_gettime(clock)
    for _ in range(N_SCRAPES):
        time.sleep(0.02)  # so that the caches are not as warm as only a benchmark has them
        connection.request("GET", "/metrics", headers={"Accept-Encoding": "gzip"})
        assert connection.getresponse().read()
    spent = time.clock_gettime(clock) - before
    connection.close()
    return 1e3 * spent / N_SCRAPES


def run(bench: Bench) -> None:
    n_programs, n_names = (20, 100) if bench.is_quick else (1000, 5000)
    config = "[default]\nevents = cpu-clock@f9973\nstacks = none\n"

    with workspace() as work, running_profd(config=config) as profd, Exporter(profd) as exporter:
        busy = work.compile("busy.c")
        for i in range(n_programs):
            work.run(shutil.copy(busy, work / f"program-{i}"), 10)
        time.sleep(2)
        exporter.metrics()
        work.run(work.compile("names.c"), 200, 0, n_names)

        series = exporter.metrics()
        metrics = ("profd_cpu_seconds_total", "profd_dso_cpu_seconds_total")
        n_series = sum(len(named(series, metric)) for metric in metrics)
        bench.report(f"{n_series} series", bench.repeat(measure, exporter), "ms of CPU", "5")
