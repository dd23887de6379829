# SPDX-License-Identifier: Apache-2.0
"""The shared tables, as a program that knows only the manual sees them."""

import fcntl
import mmap
import os
from collections import Counter

import pytest
from support import tables
from support.tables import Tables, map_tables
from support.varlink import Varlink


def get_tables(profd, name):
    with Varlink(profd.socket) as client:
        client.call("GetTables", name=name)
        (fd,) = client.fds
        return open(fd, "rb", buffering=0)


def counts_in_tables(copy, table, event, key):
    counts = Counter()
    for row in copy.rows(table, event):
        counts[key(row), "samples"] += row.samples
        counts[key(row), "values"] += row.value
    return counts


def counts_in_snapshot(rows, event, key):
    counts = Counter()
    for row in rows:
        for column in ("samples", "values"):
            counts[row[key], column] += row[column].get(event) or 0
    return +counts


def test_the_tables_have_the_snapshots_numbers(shared_profd, work):
    target = work.spawn_held(work.compile("busy.c"), 300, "held")
    events = "cpu-clock@f997,page-faults@1"
    with shared_profd.session("--events", events, "--pid", target.pid) as name:
        memory = map_tables(shared_profd, name)
        target.communicate()
    copy = Tables(memory)
    snapshot = shared_profd.snapshot("--session", name)

    assert copy.is_closed
    assert copy.events() == [event["name"] for event in snapshot["events"]]
    assert copy.total()[0] > 100
    for index, event in enumerate(snapshot["events"]):
        assert copy.total(event=index) == (event["samples"], event["value"])
        for table, member, key, read in (
            (tables.CPUS, "cpus", "cpu", lambda row: row.u32(8)),
            (tables.PROCESSES, "processes", "pid", lambda row: row.u32(16)),
            (tables.DSOS, "dsos", "path", lambda row: copy.string(row.u32(8))),
            (tables.FUNCTIONS, "functions", "name", lambda row: copy.string(row.u32(8))),
        ):
            expected = counts_in_snapshot(snapshot[member], event["name"], key)
            assert counts_in_tables(copy, table, index, read) == expected


def test_a_reader_never_sees_a_torn_row(shared_profd, work):
    """Every sample has the value 1, so a row is torn if its two counts differ."""
    churn = work.spawn_held("sh", "-c", "echo held; read _; while :; do /bin/true; done")
    sampling = ("--events", "page-faults@1", "--stacks", "none", "--pid", churn.pid)
    with shared_profd.session(*sampling) as name, Varlink(shared_profd.socket) as client:
        memory = map_tables(shared_profd, name)
        os.write(churn.stdin.fileno(), b"\n")
        sequences = set()
        while len(sequences) < 30:
            # Each Flush makes profd write, while the copies are being taken.
            client.send_call("Flush")
            copies = [Tables(memory) for _ in range(50)]
            client.receive()
            for copy in {copy.sequence: copy for copy in copies}.values():
                sequences.add(copy.sequence)
                for table in range(tables.STACKS, tables.SERVICES + 1):
                    rows = list(copy.rows(table))
                    assert all(row.samples == row.value for row in rows)
                    assert sum(row.samples for row in rows) == copy.total()[0]
        assert Tables(memory).total()[0] > 0


def test_a_reader_cannot_write(shared_profd):
    """Not even root, who can open the descriptor again for writing."""
    with get_tables(shared_profd, "default") as given:
        again = os.open(f"/proc/self/fd/{given.fileno()}", os.O_RDWR)
        for fd in (given.fileno(), again):
            for attempt in (
                lambda fd: os.write(fd, b"x"),
                lambda fd: os.ftruncate(fd, 0),
                lambda fd: mmap.mmap(fd, 0, mmap.MAP_SHARED, mmap.PROT_READ | mmap.PROT_WRITE),
                lambda fd: fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_WRITE),
            ):
                with pytest.raises(OSError, match=r"permitted|denied|Bad file|Invalid argument"):
                    attempt(fd)
        os.close(again)
