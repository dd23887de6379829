# SPDX-License-Identifier: Apache-2.0
"""Skips a test, with the reason, where the machine lacks what it needs."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from support.paths import is_sanitized, tool_cache


def need_root() -> None:
    if os.geteuid() != 0:
        pytest.skip("needs root")


def need_plain_build() -> None:
    if is_sanitized():
        pytest.skip("a sanitizer's allocator cannot be limited or replaced")


def need_x86_64() -> None:
    if platform.machine() != "x86_64":
        pytest.skip("the workload is written for x86-64")


def need_program(name: str) -> Path:
    """Looks on PATH, in the system's sbin folders, and among the tools that Debian lacks."""
    folders = [*os.get_exec_path(), "/usr/sbin", "/sbin", *sorted(tool_cache().glob("*/bin"))]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if not found:
        pytest.skip(f"needs {name}, which is not installed")
    return Path(found)


def need_mount_namespace() -> None:
    need_root()
    if subprocess.run(["unshare", "--mount", "true"], check=False).returncode != 0:
        pytest.skip("needs a mount namespace of its own")


def need_kernel_names() -> None:
    with open("/proc/kallsyms", encoding="ascii") as symbols:
        if not any(int(line.split()[0], 16) for line in symbols):
            pytest.skip("needs the addresses in /proc/kallsyms")


def has_pmu() -> bool:
    """Whether the kernel drives a CPU's hardware counters."""
    devices = Path("/sys/bus/event_source/devices")
    return any(devices.glob("cpu*/events/cpu-cycles")) or any(devices.glob("arm*/events"))
