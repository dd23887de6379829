# SPDX-License-Identifier: Apache-2.0
"""The benchmarks' runner. What they measure is no matter for a test."""

import re
import subprocess
import sys

from support.paths import SOURCE


def test_help_lists_the_documented_benchmarks_before_any_package_is_installed():
    without_packages = (sys.executable, "-B", "-S")
    usage = subprocess.check_output(
        [*without_packages, SOURCE / "tests/bench/run.py", "--help"], text=True
    )
    listed = re.findall(r"^  (\w+) +\S", usage.partition("\nbenchmarks:")[2], re.MULTILINE)
    methods = (SOURCE / "docs/development.md").read_text().partition("\n## Benchmarks")[2]
    assert "perf" in listed
    assert listed == sorted(re.findall(r"^\| `(\w+)` \|", methods, re.MULTILINE))
