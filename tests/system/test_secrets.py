# SPDX-License-Identifier: Apache-2.0
"""What a profiled program holds, and where it and the kernel lie in memory, reaches no reader."""

import gzip
import re
import secrets
import sqlite3
import struct
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from support import profile_reader
from support.daemon import Daemon
from support.exporter import Exporter
from support.needs import need_kernel_names, need_root
from support.tables import map_tables
from support.workspace import Workspace, release, scratch_folder

MARKER = secrets.token_hex(4) + "Secret"
FORMATS = ("folded", "json", "pprof", "html", "sqlite", "csv", "prometheus", "profd")
SESSIONS = {
    "dwarf": ("--events", "cpu-clock@f997,page-faults@1"),
    "fp": ("--events", "cpu-clock@f997", "--stacks", "fp"),
    "waits": ("--events", "off-cpu"),
    "calls": ("--events", "cpu-clock@f97", "--trace-calls", "{program}:go_everywhere"),
}
ROUTES = {
    "metrics": "/metrics",
    "snapshot": "/snapshot?session=dwarf",
    "served.pprof": "/debug/pprof/profile?session=dwarf&since=1h",
    "page": "/?session=dwarf",
    "page's stacks": "/page/stacks?session=dwarf",
}
REPORTS = (
    ("report", "--by", "dso,function,address"),
    ("report", "--lines", "--json"),
    ("report", "--tree"),
    ("annotate", "go_everywhere", "--asm"),
    ("history", "--json"),
)


def unpack(name, data):
    """The bytes with all compression undone, and the numbers that they hold in binary."""
    if name.endswith(".profd"):
        frames = (c.dictionaries + c.rows for c in profile_reader.chunks(data))
        text = subprocess.check_output(["zstd", "-dc"], input=b"".join(frames))
        tables = (
            table
            for segment in profile_reader.read(data)
            for table in (*segment.rows.values(), *map(dict.values, segment.entries.values()))
        )
        cells = (cell for table in tables for row in table for cell in row.values())
        return data + text, {cell % 2**64 for cell in cells if isinstance(cell, int)}
    if name.endswith(".pprof"):
        data = gzip.decompress(data)
        varints = re.findall(rb"[\x80-\xff]{5,9}[\x00-\x7f]", data)
        return data, {profile_reader.varint(each, 0)[0] for each in varints}
    if name.endswith(".sqlite"):
        with closing(sqlite3.connect(":memory:")) as database:
            database.deserialize(data)
            dump = "\n".join(database.iterdump())
        return data + dump.encode(), {int(n) % 2**64 for n in re.findall(r"(?<=[(,])-\d+", dump)}
    if name.endswith(".tables"):
        return data, set(struct.unpack_from(f"{len(data) // 8}Q", data))
    return data, set()


def numbers_in_text(data):
    decimal = {int(word) for word in re.findall(rb"\b\d{13,20}\b", data)}
    return decimal | {int(word, 16) for word in re.findall(rb"\b(?:0x)?([0-9a-f]{11,16})\b", data)}


class Harvest:
    """All that readers can get of one run of the program, by name, unpacked."""

    def __init__(self):
        self.texts = {}
        self.numbers = {}
        self.places = []

    def add(self, name, data):
        self.texts[name], numbers = unpack(name, data)
        self.numbers[name] = numbers | numbers_in_text(self.texts[name])

    def with_marker(self):
        forms = (MARKER[:8].encode(), MARKER[:8].encode().hex().encode())
        return [name for name, text in self.texts.items() if any(form in text for form in forms)]

    def with_addresses(self):
        found = {
            name: [hex(n) for n in numbers if any(n in place for place in self.places)]
            for name, numbers in self.numbers.items()
        }
        return {name: addresses for name, addresses in found.items() if addresses}


def places_of(pid):
    """Where the process and the kernel's code are."""
    maps = re.findall(r"^(\w+)-(\w+)", Path(f"/proc/{pid}/maps").read_text(), re.M)
    symbols = re.findall(r"^(f\w+) [tT]", Path("/proc/kallsyms").read_text(), re.M)
    spans = (*maps, (min(symbols), max(symbols)))
    return [range(int(start, 16), int(end, 16) + 1) for start, end in spans]


@pytest.fixture(scope="module")
def harvest():
    need_root()
    need_kernel_names()
    found = Harvest()
    with scratch_folder() as folder, Workspace(folder) as work, Daemon(folder) as profd:
        profd.start()
        program = work.compile("secrets.c", "-g", "-pie", "-fPIE")
        process = work.spawn_held(program, 150, MARKER, env={"PASSWORD": MARKER})
        for name, sampling in SESSIONS.items():
            options = (word.format(program=program) for word in sampling)
            profd.run("start", "--name", name, "--pid", process.pid, *options)
        release(process)
        found.places = places_of(process.pid)
        found.control = Harvest()
        found.control.places = found.places
        for entry in ("cmdline", "environ", "maps"):
            found.control.add(entry, Path(f"/proc/{process.pid}/{entry}").read_bytes())

        for name in ("default", *SESSIONS):
            found.add(f"{name}.tables", map_tables(profd, name)[:])
            selection = ("--session", name, "--pid", process.pid)
            for form in FORMATS if name in ("dwarf", "waits", "calls") else ("json", "pprof"):
                profd.run("export", "--format", form, "-o", "exported", *selection)
                found.add(f"{name}.{form}", (folder / "exported").read_bytes())
        for command in REPORTS:
            found.add(" ".join(command), profd.ctl(*command, "--session", "dwarf", encoding=None))
        with Exporter(profd) as exporter:
            for name, route in ROUTES.items():
                found.add(name, exporter.get(route).save(folder / "served").read_bytes())
            found.add("the exporter's log", exporter.log().encode())
        found.add("status", profd.ctl("status", "--json", encoding=None))
        profd.stop()
        found.add("log", profd.log().encode())
        for path in profd.state_dir.rglob("*.*"):
            found.add(str(path.relative_to(folder)), path.read_bytes())
    return found


def test_the_search_finds_what_is_there(harvest):
    assert harvest.control.with_marker() == ["cmdline", "environ"]
    assert list(harvest.control.with_addresses()) == ["maps"]
    for name in ("dwarf.tables", "dwarf.pprof", "dwarf.profd", "dwarf.sqlite", "dwarf.html"):
        assert b"go_everywhere" in harvest.texts[name]
    for frame in (b"_[k]", b"clock_gettime"):
        assert frame in harvest.texts["dwarf.folded"]


def test_nothing_holds_the_marker(harvest):
    assert harvest.with_marker() == []


def test_nothing_holds_an_absolute_address(harvest):
    assert harvest.with_addresses() == {}
