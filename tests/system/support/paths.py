# SPDX-License-Identifier: Apache-2.0
"""Where the programs under test are.

PROFD_BUILD_DIR is a build folder (by default ./build) or the prefix of an installation.
"""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]
PROGRAMS = SOURCE / "tests/system/programs"
BUILD = Path(os.environ.get("PROFD_BUILD_DIR", SOURCE / "build")).resolve()


def program(name: str, prefix: Path = BUILD) -> Path:
    """One of the project's programs, such as profd, profd-resolver or a test's X_tool."""
    for folder in (".", "bin", "libexec/profd"):
        if (prefix / folder / name).is_file():
            return prefix / folder / name
    raise FileNotFoundError(f"{name} is not in {prefix}: build it, or set PROFD_BUILD_DIR")


def is_sanitized() -> bool:
    return b"__asan_init" in program("profd").read_bytes()


def tool_cache() -> Path:
    """Where scripts/test puts the tools that Debian lacks, and tests keep what is slow to make."""
    default = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "profd"
    return Path(os.environ.get("PROFD_TOOL_CACHE", default))
