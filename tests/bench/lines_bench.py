# SPDX-License-Identifier: Apache-2.0
"""`report --lines` beside `perf report --sort srcline`, on one run of a C++ program."""

import subprocess
import time

from harness import Bench, workspace
from support.daemon import Profctl


def run(bench: Bench) -> None:
    with workspace() as work:
        profctl = Profctl(work.path)
        program = work.compile("runtimes/shop.cc", "-g")
        sampling = ("-q", "-N", "-e", "cpu-clock:u", "-F", 999)
        work.run("perf", "record", *sampling, "-o", "perf.data", program, 1000 * bench.seconds(3))
        profctl.run("import", "perf.data", "-o", "run.profd")

        def ours() -> None:
            assert "shop.cc:" in profctl.ctl("report", "--lines", "--input", "run.profd")

        def theirs() -> None:
            report = ("perf", "report", "--stdio", "--sort", "srcline", "-i", "perf.data")
            assert (
                "shop.cc:" in work.run(*report, env=profctl.env, stderr=subprocess.DEVNULL).stdout
            )

        def measure() -> tuple[float, float]:
            started = time.monotonic()
            ours()
            between = time.monotonic()
            theirs()
            return between - started, time.monotonic() - between

        times = bench.repeat(measure)
    bench.report("profctl report --lines", [mine for mine, _ in times], "s")
    bench.report("perf report --sort srcline", [perfs for _, perfs in times], "s")
    bench.report("perf / profctl", [perfs / mine for mine, perfs in times], "times", "at least 5")
