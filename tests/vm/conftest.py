# SPDX-License-Identifier: Apache-2.0
"""One guest for all of these tests. PROFD_VM_KERNEL names another arm64 kernel to boot."""

import os
from pathlib import Path

import arm64
import pytest
from guest import Guest, make_image
from support.needs import need_program
from support.workspace import scratch_folder


@pytest.fixture(scope="session")
def guest():
    for program in ("qemu-system-aarch64", f"{arm64.TRIPLET}-gcc", "cpio", "apt-get"):
        need_program(program)
    root = arm64.sysroot()
    kernel = Path(os.environ.get("PROFD_VM_KERNEL", root / "vmlinuz"))
    with scratch_folder() as folder:
        image = make_image(root, arm64.build(root), folder / "image")
        with Guest(kernel, image) as running:
            yield running
