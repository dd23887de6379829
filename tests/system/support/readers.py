# SPDX-License-Identifier: Apache-2.0
"""The programs that people open our exports with."""

import csv
import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

from support.needs import need_program
from support.paths import tool_cache
from support.workspace import words


def _run(*command: Any, **options: Any) -> str:
    done = subprocess.run(
        words(command), capture_output=True, encoding="utf-8", check=False, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pprof(path: Path, *options: str) -> str:
    env = os.environ | {"CGO_ENABLED": "0", "GOCACHE": str(tool_cache() / "go-build")}
    return _run(need_program("go"), "tool", "pprof", "-symbolize=none", *options, path, env=env)


def pprof_totals(path: Path) -> dict[str, int]:
    """By sample type, such as cpu/nanoseconds."""
    samples = pprof(path, "-raw").partition("\nSamples:\n")[2].partition("Locations")[0]
    types = samples.splitlines()[0].replace("[dflt]", "").split()
    rows = [row.split() for row in re.findall(r"^([ \d]+):", samples, re.MULTILINE)]
    return {name: sum(int(row[i]) for row in rows) for i, name in enumerate(types)}


def sql(path: Path, query: str) -> list[tuple]:
    text = _run(need_program("sqlite3"), "-json", "-readonly", path, query)
    return json.loads(text or "[]", object_pairs_hook=lambda row: tuple(v for _, v in row))


def spreadsheet(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, strict=True))


def metrics(text: str) -> dict[str, float]:
    """By series, as it is written. promtool must have nothing to say."""
    assert _run(need_program("promtool"), "check", "metrics", input=text) == ""
    series = [line.rsplit(" ", 1) for line in text.split("\n") if line and line[0] != "#"]
    assert len(dict(series)) == len(series)
    return {name: float(value) for name, value in series}
