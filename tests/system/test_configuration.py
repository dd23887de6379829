# SPDX-License-Identifier: Apache-2.0
"""Sessions and labels from profd.conf, and changing them while profd runs."""

import re
import signal
import subprocess

import pytest
from support.cgroups import scratch_cgroup
from support.needs import has_pmu
from support.probe import MAIN
from support.processes import wait_until
from support.snapshot import only, rows_with, total
from support.workspace import finish

WEB = "[session web]\nevents = cpu-clock@f997\n"


def session_of(profd, name):
    return only(profd.json("status")["sessions"], name=name)


def reload(profd, config):
    """Returns what profd has logged about it."""
    n_before = len(profd.log())
    profd.config.write_text(config)
    profd.process.send_signal(signal.SIGHUP)
    wait_until(lambda: re.search("reloaded|stay as they were", profd.log()[n_before:]), "a reload")
    return profd.log()[n_before:]


def test_a_named_session_always_runs(new_profd, work):
    profd = new_profd(config=WEB)
    pid = work.run(work.compile("busy.c"), 200).pid
    profd.folded("--session", "web", "--pid", pid).expect(MAIN + ";work", 90)
    assert profd.snapshot()["session"] == "default"

    profd.run("stop", "web")
    assert "reload" in profd.run("start", "--name", "web", status=1).stderr
    reload(profd, WEB)
    assert session_of(profd, "web")["state"] == "running"

    profd.run("stop", "web")
    profd.stop()
    profd.start()
    session = session_of(profd, "web")
    assert (session["state"], session["configured"]) == ("running", True)
    profd.folded("--session", "web", "--since", "1h", "--pid", pid).expect(";work", 90)


@pytest.mark.parametrize("by", ["reload", "restart"])
def test_a_session_that_is_taken_out_stops_and_keeps_its_data(new_profd, work, by):
    profd = new_profd(config=WEB)
    pid = work.run(work.compile("busy.c"), 100).pid
    if by == "reload":
        reload(profd, "")
    else:
        profd.stop()
        profd.config.write_text("")
        profd.start()
    wait_until(lambda: session_of(profd, "web")["state"] == "stopped", "the session to stop")
    assert "configuration" in session_of(profd, "web")["stop_reason"]
    profd.folded("--session", "web", "--pid", pid).expect(";work", 90)


def test_a_session_keeps_to_its_cgroup(new_profd, work):
    busy = work.compile("busy.c")
    with scratch_cgroup(f"{work.path.name}.slice") as folder:
        profd = new_profd(config=f"{WEB}cgroup = /{folder.name}\n")
        inside = work.run("sh", "-c", f'echo $$ >"{folder}/cgroup.procs" && exec "{busy}" 200')
        work.run(busy, 200)
        processes = profd.snapshot("--session", "web")["processes"]
    assert {process["pid"] for process in processes} == {inside.pid}


def test_what_this_machine_cannot_run_leaves_the_rest_running(new_profd):
    profd = new_profd(config="[session far]\ncpus = 8000\n[session later]\nunit = not-yet\n")
    states = {each["name"]: each["state"] for each in profd.json("status")["sessions"]}
    assert states == {"default": "running", "far": "stopped", "later": "running"}
    assert f"{profd.config}:1: [session far]" in profd.log()
    assert "later: nothing to sample yet" in profd.log()
    assert profd.snapshot("--session", "later")["processes"] == []


def test_a_session_that_was_started_by_hand_is_not_taken_over(profd):
    profd.run("start", "--name", "web", "--events", "page-faults")
    assert "started by hand" in reload(profd, WEB)
    session = session_of(profd, "web")
    assert (session["sampling"]["events"], session["configured"]) == ("page-faults", False)


def test_new_labels_and_limits_leave_the_counts_alone(new_profd, work):
    profd = new_profd(config="[labels]\nRack = r7\n")
    profd.run("start", "--events", "cpu-clock")
    pid = work.run(work.compile("busy.c"), 300).pid
    before = profd.snapshot("--session", "default")
    started_ms = session_of(profd, "default")["started_ms"]
    assert before["host"]["labels"] == {"rack": "r7"}

    reload(profd, '[labels]\nrack = r8\nsite = "Zürich # 2"\n[store]\nsize = 64M\n')
    labels = {"rack": "r8", "site": "Zürich # 2"}
    after = profd.snapshot("--session", "default")
    assert after["host"]["labels"] == labels
    assert only(after["processes"], pid=pid, comm="busy") == only(
        before["processes"], pid=pid, comm="busy"
    )
    assert session_of(profd, "default")["started_ms"] == started_ms
    assert profd.json("status")["store"]["limit_bytes"] == 64 << 20

    work.run("./busy", 100)
    profd.run("stop", "s1")
    assert profd.snapshot("--session", "s1")["host"]["labels"] == labels


@pytest.mark.parametrize(("name", "value"), [("rack", "r7"), ("rack", "r8"), ("row", "r7")])
def test_one_label_takes_the_place_of_another(new_profd, name, value):
    profd = new_profd(config="[labels]\nrack = r7\n")
    reload(profd, f"[labels]\n{name} = {value}\n")
    assert profd.snapshot()["host"]["labels"] == {name: value}


@pytest.mark.parametrize("form", ["json", "prometheus", "csv", "html", "sqlite", "profd"])
def test_labels_are_in_the_exports(new_profd, work, form):
    profd = new_profd(config="[labels]\nrack = r7-north\n")
    work.run(work.compile("busy.c"), 100)
    profd.run("export", "--format", form, "-o", "exported")
    if form == "profd":
        assert profd.snapshot("--input", "exported")["host"]["labels"] == {"rack": "r7-north"}
    else:
        assert b"r7-north" in (profd.home / "exported").read_bytes()


def test_no_sample_is_lost_or_doubled_when_the_sampling_changes(new_profd, work):
    def config(depth):
        return f"[session web]\nevents = cpu-clock@f997\nmax-depth = {depth}\n"

    profd = new_profd(config=config(100))
    busy = work.spawn(work.compile("busy.c"), 1000)
    for depth in range(101, 111):
        reload(profd, config(depth))
    pid = finish(busy).pid

    assert session_of(profd, "web")["sampling"]["max_depth"] == 110
    snapshot = profd.snapshot("--session", "web", "--since", "1h")
    assert total(rows_with(snapshot["processes"], pid=pid)) == pytest.approx(997, rel=0.05)
    profd.folded("--session", "web", "--since", "1h", "--pid", pid).expect(MAIN + ";work", 90)


def test_a_lower_limit_on_the_rate_reaches_the_configured_sessions(new_profd):
    profd = new_profd(config=WEB)
    reload(profd, WEB + "[daemon]\nmax-frequency = 200\n")
    assert session_of(profd, "web")["events"][0]["frequency_hz"] == 200


def test_a_wrong_file_changes_nothing(new_profd):
    profd = new_profd(config=WEB)
    rest = "[store]\nsize = 64M\n[labels]\nrack = 7\n"
    cases = [
        ("[default]\nevnets = cs\n", ":2: unknown key 'evnets'; did you mean events"),
        ("[session new]\nevents = cylces\n", ":2: .*cycles"),
        ("[default]\nevents = off-cpu\n", ":2: .*off-cpu"),
    ]
    if not has_pmu():
        cases.append(("[default]\nevents = cache-misses\n", ":2: .*PMU"))
    for wrong, words in cases:
        assert re.search(f"stay as they were: {profd.config}{words}", reload(profd, wrong + rest))
        status = profd.json("status")
        sessions = {each["name"]: each["sampling"]["events"] for each in status["sessions"]}
        assert sessions == {"default": "cpu-clock@f49", "web": "cpu-clock@f997"}
        assert all(each["state"] == "running" for each in status["sessions"])
        assert status["store"]["limit_bytes"] == 1 << 30
        assert profd.snapshot()["host"]["labels"] == {}


def test_checking_prints_a_file_that_gives_the_same_settings(new_profd):
    profd = new_profd(config=WEB + "Unit=web\n[Labels]\nData-Centre = 'a ; b'\n", start=False)

    def check():
        return subprocess.check_output([*profd.command(), "--check-config"], text=True)

    printed = check()
    assert 'data_centre = "a ; b"\n' in printed
    profd.config.write_text(printed)
    assert check() == printed
