# SPDX-License-Identifier: Apache-2.0
"""Builds the Go workload, without the network."""

import os
from pathlib import Path

from support.needs import need_program
from support.paths import PROGRAMS, tool_cache
from support.workspace import Workspace


def find_go(release: str) -> Path:
    """Debian's, or the current one that scripts/test takes from conda-forge."""
    return need_program(str(tool_cache() / "go/bin/go") if release == "current" else "go")


def build_go(work: Workspace, go: Path, output: str, *flags: str, **variables: str) -> Path:
    variables = {"CGO_ENABLED": "0", "CC": "gcc", "GOTOOLCHAIN": "local", **variables}
    names = ["shop.go", "shop_cgo.go"] if variables["CGO_ENABLED"] == "1" else ["shop.go"]
    sources = [PROGRAMS / "runtimes" / name for name in names]
    env = os.environ | {"GOCACHE": str(tool_cache() / "go-build"), "GOPROXY": "off"} | variables
    # The first build of each kind compiles the standard library, which takes minutes.
    build = work.spawn(go, "build", *flags, "-o", work / output, *sources, env=env)
    build.communicate(timeout=900)
    assert build.returncode == 0
    return work / output
