# SPDX-License-Identifier: Apache-2.0
"""Adds up what the parts of scripts/test left in a folder, and fails if any of them did."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

OUTCOMES = ("passed", "failed", "skipped")


def lint_outcomes(log: Path) -> Iterator[str]:
    yield from re.findall(r"^[\w -]+: (passed|failed|skipped)\b", log.read_text(), re.MULTILINE)


def meson_outcomes(log: Path) -> Iterator[str]:
    """One for each of cmocka's cases, and one for a program that did not end well."""
    for line in log.read_text().splitlines():
        program = json.loads(line)
        output = program.get("stdout", "")
        yield from ["passed"] * output.count("[       OK ]")
        yield from ["skipped"] * output.count("[  SKIPPED ]")
        if program["result"] != "OK":
            yield "skipped" if program["result"] == "SKIP" else "failed"


def pytest_outcomes(report: Path) -> Iterator[str]:
    for case in ElementTree.parse(report).iter("testcase"):
        tags = {child.tag for child in case}
        if tags & {"failure", "error"}:
            yield "failed"
        else:
            yield "skipped" if "skipped" in tags else "passed"


def count_part(status: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    readers = {".log": lint_outcomes, ".json": meson_outcomes, ".xml": pytest_outcomes}
    for suffix, read in readers.items():
        if status.with_suffix(suffix).exists():
            counts.update(read(status.with_suffix(suffix)))
    # A part can also fail before its first test: in the build, say.
    if int(status.read_text()) != 0:
        counts["failed"] = max(counts["failed"], 1)
    return counts


def main() -> int:
    total: Counter[str] = Counter()
    for status in sorted(Path(sys.argv[1]).glob("*.status")):
        counts = count_part(status)
        print(f"{status.stem:8}", *(f"{outcome} {counts[outcome]:<6}" for outcome in OUTCOMES))
        total += counts
    print(", ".join(f"{total[outcome]} {outcome}" for outcome in OUTCOMES))
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
