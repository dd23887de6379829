# SPDX-License-Identifier: Apache-2.0
"""A cgroup for a test's own processes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def scratch_cgroup(name: str) -> Iterator[Path]:
    mounts = map(str.split, Path("/proc/mounts").read_text(errors="replace").splitlines())
    roots = [fields[1] for fields in mounts if fields[2] == "cgroup2" and "rw" in fields[3]]
    if not roots:
        pytest.skip("needs a cgroup v2 hierarchy that can be written")
    folder = Path(roots[0]) / name
    folder.mkdir()
    try:
        yield folder
    finally:
        for pid in (folder / "cgroup.procs").read_text().split():
            (folder.parent / "cgroup.procs").write_text(pid)
        folder.rmdir()
