# SPDX-License-Identifier: Apache-2.0
"""Stops real programs at random moments, and compares profd's walk with eu-stack's."""

import random
import re
import signal
import subprocess
import time

import pytest
from support.go import build_go, find_go
from support.needs import need_program, need_root
from support.paths import PROGRAMS, program
from support.processes import stat_fields

MS = 60000  # only a bound: the test ends the workload


def cxx(work):
    return [work.compile("runtimes/shop.cc"), MS]


def python(_):
    return ["/usr/bin/python3", PROGRAMS / "runtimes/shop.py", MS, "varied"]


def go(work):
    flags = "-ldflags=-compressdwarf=false"
    return [build_go(work, find_go("debian"), "shop", flags), MS, "varied"]


def wait_until_stopped(pid):
    deadline = time.monotonic() + 30
    while stat_fields(pid)[0] != b"T":
        assert time.monotonic() < deadline
        time.sleep(0.001)


def stacks_at_one_moment(process, walker):
    process.send_signal(signal.SIGSTOP)
    wait_until_stopped(process.pid)
    print(file=walker.stdin, flush=True)
    *ours, state = walker.stdout.readline().split()

    wait_until_stopped(process.pid)
    command = [need_program("eu-stack"), "-q", "-n", "0", "-1", "-p", str(process.pid)]
    listing = subprocess.run(command, capture_output=True, text=True, check=False, env={}).stdout
    process.send_signal(signal.SIGCONT)
    return ours, state, re.findall(r"^#\d+ +0x0*(\w+)", listing, re.MULTILINE)


@pytest.mark.parametrize("n_moments", [30, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("workload", [cxx, python, go])
def test_every_frame_agrees(work, workload, n_moments):
    need_root()
    process = work.spawn_held(*workload(work))
    walker = work.spawn(program("walk_tool"), process.pid, text=True)
    pauses = random.Random(1)
    leaves, n_whole = set(), 0

    for _ in range(n_moments):
        time.sleep(pauses.uniform(0.001, 0.01))
        ours, state, theirs = stacks_at_one_moment(process, walker)
        leaves.add(ours[0])
        n_whole += state == "complete"
        if workload is go:
            # Go's DWARF marks neither a root nor a switch of stacks, so eu-stack reads on.
            assert state in ("complete", "stack-switch")
            assert ours == theirs[: len(ours)]
        else:
            assert (ours, state) == (theirs, "complete")

    assert len(leaves) > n_moments / 4
    assert n_whole > n_moments / 2
