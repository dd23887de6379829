# SPDX-License-Identifier: Apache-2.0
"""export --format sqlite, read by sqlite3 and compared with the database of perf's own script."""

import subprocess
from pathlib import Path

import pytest
from support.needs import need_program, need_root
from support.profiles import PERIOD, SECOND, START, Profile, shop
from support.readers import sql

PERF_SCRIPT = Path("/usr/lib/perf-core/scripts/python/export-to-sqlite.py")
COLUMNS = """SELECT m.type, m.name, c.name, iif(m.type = 'table', lower(c.type), ''), c.pk
    FROM sqlite_master m, pragma_table_info(m.name) c
    WHERE m.name NOT LIKE 'profd%' ORDER BY m.name, c.cid"""
STACKS = """WITH RECURSIVE stack(id, names) AS (SELECT 1, '' UNION ALL
    SELECT p.id, names || ';' || symbol FROM call_paths_view p JOIN stack ON parent_id = stack.id)
    SELECT comm || names, sum(weight) FROM samples JOIN stack ON stack.id = call_path_id
    JOIN comms ON comms.id = comm_id GROUP BY 1"""


def export(profctl, *sources):
    inputs = [word for source in sources for word in ("-i", source)]
    done = profctl.run("export", *inputs, "-o", "out.db")
    assert sql(profctl.home / "out.db", "PRAGMA integrity_check") == [("ok",)]
    return profctl.home / "out.db", done.stderr


def test_the_schema_is_perfs(profctl, work):
    need_root()
    perf = need_program("perf")
    probe = subprocess.run(["/usr/bin/python3", "-c", "import PySide2.QtSql"], check=False)
    if probe.returncode != 0 or not PERF_SCRIPT.exists():
        pytest.skip("needs perf's export-to-sqlite.py, and PySide2 for it")
    work.run(
        perf, "record", "-qNg", "-o", "perf.data", "-e", "cpu-clock:u", work.compile("chain.c"), 20
    )
    work.run(
        perf,
        "script",
        "-i",
        "perf.data",
        "-s",
        PERF_SCRIPT,
        "perf.db",
        "all",
        "calls",
        "callchains",
    )
    theirs, (ours, _) = work / "perf.db", export(profctl, shop().save(profctl.home))

    for query in (
        COLUMNS,
        "SELECT * FROM branch_types WHERE id <= 513 AND name NOT LIKE '%/%'",
        "SELECT * FROM machines_view",
        "SELECT * FROM call_paths WHERE id <= 1",
        "SELECT name FROM sqlite_master WHERE type = 'index' AND sql NOT NULL ORDER BY 1",
        *(
            f"SELECT * FROM {name}_view WHERE id = 0"
            for name in ("threads", "dsos", "symbols", "samples", "call_paths", "calls")
        ),
    ):
        assert sql(ours, query) == sql(theirs, query) != []


def test_samples(profctl):
    database, stderr = export(profctl, shop().save(profctl.home))

    assert stderr == ""
    assert sql(database, "SELECT count(*), sum(weight), sum(period) FROM samples WHERE id") == [
        (100, 100, 100 * PERIOD)
    ]
    folded = profctl.ctl("export", "-f", "folded", "-i", "made.profd")
    assert {f"{stack} {n}" for stack, n in sql(database, STACKS)} == set(
        folded.replace("_[k]", "").replace("_[j]", "").splitlines()
    )
    columns = "time, cpu, pid, tid, command, event, ip_hex, dso_short_name"
    assert sql(
        database, f"SELECT DISTINCT {columns} FROM samples_view WHERE symbol = 'memcpy'"
    ) == [
        (START * SECOND, 0, 10, 11, "web", "cpu-clock", "60", "libc.so"),
        ((START + 5) * SECOND, 1, 20, 20, "db", "cpu-clock", "60", "libc.so"),
    ]
    assert sql(
        database,
        """SELECT thread_name, unit, main.tid FROM profd_tasks JOIN threads t ON t.id = thread_id
        JOIN threads main ON main.id = t.process_id WHERE t.tid = 11""",
    ) == [("worker", "web.service", 10)]
    assert sql(database, "SELECT samples, idle, lost FROM profd_events") == [(100, 300, 4)]


def test_hosts_are_machines(profctl):
    files = [Profile(host=name).sample("main f").save(profctl.home, name) for name in ("a", "b")]
    database, _ = export(profctl, *files)
    query = (
        "SELECT name, thread_id, call_path_id FROM samples JOIN profd_hosts h ON h.id = machine_id"
    )
    assert sql(database, query) == [("a", 1, 3), ("b", 2, 3)]


def test_merged_rows_keep_their_weights_and_say_so(profctl):
    profile = Profile().merged("main f", 40, minute=0).merged("main g", 2, minute=1)
    database, stderr = export(profctl, profile.save(profctl.home))

    assert sql(database, "SELECT weight, period, cpu FROM samples WHERE id") == [
        (40, 40 * PERIOD, -1),
        (2, 2 * PERIOD, -1),
    ]
    ((note,),) = sql(database, "SELECT value FROM profd_info WHERE name = 'merged'")
    assert "stands for several samples" in note
    assert note in stderr


def test_calls_nest_and_branches_have_both_ends(profctl):
    profile = (
        Profile()
        .add("calls", "main outer helper inner", time=2, duration_ns=SECOND)
        .add("calls", "main outer", time=1, duration_ns=3 * SECOND)
        .add("calls", "main outer", time=2, duration_ns=5, tid=101)
        .add("calls", "main last", time=4, flags=2)
        .add("branches", "main libc.so:write", type=3)
    )
    database, _ = export(profctl, profile.save(profctl.home))

    columns = "id, symbol, tid, elapsed_time, flags, parent_id, parent_call_path_id = 1"
    assert sql(database, f"SELECT {columns} FROM calls_view WHERE id") == [
        (1, "outer", 100, 3 * SECOND, "", 0, 1),
        (2, "inner", 100, SECOND, "", 1, 0),
        (3, "last", 100, 0, "no return", 0, 1),
        (4, "outer", 101, 5, "", 0, 1),
    ]
    assert sql(database, "SELECT comm FROM comms WHERE has_calls") == [("app",)]
    columns = "event, symbol, to_symbol, to_dso_short_name, branch_type_name"
    assert sql(database, f"SELECT {columns} FROM samples_view WHERE id") == [
        ("branches", "main", "write", "libc.so", "call")
    ]


def test_traced_calls(profctl, work):
    need_root()
    if not Path("/sys/bus/event_source/devices/uprobe").exists():
        pytest.skip("needs uprobes")
    program = work.compile("calls.c")
    recording = profctl.record(program, "odd", options=["--trace-calls", f"{program}:traced_down"])
    database, _ = export(profctl, recording)

    assert sql(database, "SELECT id, parent_id FROM calls_view WHERE symbol = 'traced_down'") == [
        (i + 1, i) for i in range(100)
    ]


def test_the_views_need_no_recent_sqlite(profctl):
    database, _ = export(profctl, shop().save(profctl.home))
    assert sql(database, "SELECT name FROM sqlite_master WHERE sql LIKE '%iif(%'") == []
    assert sql(database, "SELECT host_or_guest FROM machines_view") == [("unknown",), ("host",)]
    assert sql(database, 'SELECT DISTINCT "IPC" FROM samples_view') == [(0.0,)]


def test_a_path_that_is_too_long_for_sqlite(profctl):
    folder = profctl.home.joinpath(*["f" * 200] * 3)
    folder.mkdir(parents=True)
    profctl.run("export", "-i", shop().save(profctl.home), "-o", folder / "out.db")
    assert sql((folder / "out.db").rename(profctl.home / "out.db"), STACKS)
    assert not list(folder.iterdir())
