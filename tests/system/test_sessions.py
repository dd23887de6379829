# SPDX-License-Identifier: Apache-2.0
"""start, stop, reset, remove and status, and the configuration of the default session."""

import re
import subprocess

import pytest
from support.processes import wait_until
from support.snapshot import only
from support.workspace import release


def session_of(profd, name):
    return only(profd.json("status")["sessions"], name=name)


def states(profd):
    return {session["name"]: session["state"] for session in profd.json("status")["sessions"]}


def test_the_life_of_a_session(profd, work):
    target = work.spawn_held(work.compile("busy.c"), 200, "held")
    assert profd.ctl("start", "-e", "cpu-clock", "-F", "997Hz", "-p", target.pid) == "s1\n"
    target.communicate()
    assert "running" in profd.run("remove", "s1", status=1).stderr

    n_samples = int(re.search(r"stopped s1: (\d+) samples", profd.run("stop", "s1").stderr)[1])
    assert n_samples > 150
    assert profd.snapshot("--session", "s1")["events"][0]["samples"] == n_samples

    profd.run("reset", "s1")
    assert profd.folded("--session", "s1").total() == 0
    profd.run("remove", "s1")
    assert states(profd) == {"default": "running"}


def test_a_running_session_goes_on_after_a_reset(profd, work):
    script = "echo held; read _; ./before 100; echo held; read _; ./after 100"
    work.compile("busy.c", output="before")
    work.compile("busy.c", output="after")
    shell = work.spawn_held("sh", "-c", script)
    with profd.session("--pid", shell.pid) as name:
        release(shell)
        profd.run("reset", name)
        shell.communicate()
    stacks = profd.folded("--session", name)
    stacks.expect("^after;", 80)
    stacks.expect_none("^before;")


def test_stop_without_a_name(profd):
    profd.run("start", "--name", "mine")
    assert "say which one" in profd.run("stop", status=1).stderr
    assert [profd.ctl("start") for _ in range(2)] == ["s1\n", "s2\n"]
    assert "stopped s2" in profd.run("stop").stderr
    profd.run("stop", env={"PROFD_SESSION": "mine"})
    expected = {"default": "running", "mine": "stopped", "s1": "running", "s2": "stopped"}
    assert states(profd) == expected


def test_a_session_stops_after_its_duration(profd):
    profd.run("start", "--name", "brief", "--duration", "200ms")
    wait_until(lambda: states(profd)["brief"] == "stopped", "the session to stop")
    profd.run("remove", "brief")


def test_perfs_options(profd):
    options = "-a -g -C 0 -e cs -e faults@7 -c 50 --call-graph dwarf,8192 --max-depth 9"
    profd.run("start", *options.split())
    session = session_of(profd, "s1")
    assert [event["period"] for event in session["events"]] == [50, 7]
    expected = {"cpus": "0", "stacks": "dwarf", "stack_bytes": 8192, "max_depth": 9}
    assert session["sampling"].items() >= expected.items()


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        (["start", "--events", "cylces"], 2, "cycles"),
        (["start", "--events", ""], 2, "empty"),
        (["start", "--events", " , "], 2, "empty"),
        (["start", "--stacks", "dwraf"], 2, "did you mean dwarf"),
        (["start", "--stack-bytes", "1M"], 2, "between 8 and 65536"),
        (["start", "--duration", "soon"], 2, "not a duration"),
        (["start", "--pid", "1,x"], 2, "'x'"),
        (["start", "--pid", "1", "--unit", "a.service"], 2, "only one of"),
        (["start", "-F", "1.000"], 2, "not a frequency"),
        (["start", "-F", "0"], 2, "not between 1 and"),
        (["start", "-F", "9", "-c", "9"], 2, "only one of"),
        (["start", "--name", "a/b"], 2, "name"),
        (["start", "--name", "default"], 1, "default"),
        (["start", "--pid", "4194304"], 1, "no process 4194304"),
        (["start", "make"], 2, "unexpected argument"),
        (["stop", "absent"], 1, "absent"),
        (["status", "absent"], 1, "absent"),
        (["reset"], 2, "needs a session's name"),
        (["remove", "a", "b"], 2, "unexpected argument"),
    ],
)
def test_mistakes_start_nothing(shared_profd, command, status, words):
    done = shared_profd.run(*command, status=status)
    assert words in done.stderr
    assert done.stdout == ""
    assert states(shared_profd) == {"default": "running"}


@pytest.mark.parametrize("command", ["start", "stop", "reset x", "remove x", "status"])
def test_without_a_daemon(profctl, command):
    assert "systemctl enable --now profd" in profctl.run(*command.split(), status=1).stderr


def test_status_says_why_stacks_were_cut(profd, work):
    target = work.spawn_held(work.compile("busy.c"), 200, "held")
    with profd.session("--pid", target.pid, "--max-depth", 2) as name:
        target.communicate()
    cause = only(session_of(profd, name)["truncated_stacks"], cause="depth-limit")
    assert cause["samples"] > 150

    text = profd.ctl("status", name)
    assert re.search(rf"^{name} +stopped .* pid {target.pid}$", text, re.M)
    assert re.search(rf"^{name} +cpu-clock +997 Hz +\d+ ", text, re.M)
    assert re.search(rf"^{name} +depth-limit +{cause['samples']} ", text, re.M)
    assert f"depth-limit: {cause['remedy']}\n" in text
    assert cause["files"][0]["path"] in text
    assert not re.search("^default", text, re.M)


def test_the_configuration_takes_effect(new_profd):
    profd = new_profd(
        config="[default]\nevents = cpu-clock@f997; faults@100\nstacks = fp\n"
        "[daemon]\nmax-frequency = 200\n[store]\nsize = 64M\n"
    )
    session = session_of(profd, "default")
    assert [event["name"] for event in session["events"]] == ["cpu-clock", "page-faults"]
    assert session["events"][0]["frequency_hz"] == 200
    assert session["sampling"]["stacks"] == "fp"
    assert profd.json("status")["store"]["limit_bytes"] == 64 << 20


@pytest.mark.parametrize("check", [[], ["--check-config"]], ids=["start", "check"])
@pytest.mark.parametrize(
    ("line", "words"), [("evnets = cs", "did you mean events"), ("events = cylces", "cycles")]
)
def test_a_wrong_configuration_is_explained(new_profd, check, line, words):
    profd = new_profd(config=f"[default]\n{line}\n", start=False)
    command = profd.command() + check
    done = subprocess.run(command, env=profd.env, capture_output=True, timeout=30, check=False)
    assert done.returncode == 1
    assert re.search(rf"{profd.config}:2: .*{words}", done.stderr.decode())
    assert not profd.socket.exists()


@pytest.mark.parametrize(
    ("option", "words"),
    [("--cgroup", "there is no cgroup absent"), ("--unit", "absent.service is not running")],
)
def test_a_target_that_is_not_there_leaves_no_session(profd, option, words):
    refused = profd.run("start", "--name", "aimed", option, "absent", status=1)
    if "no cgroup v2 hierarchy" in refused.stderr:
        pytest.skip("needs a cgroup v2 hierarchy")
    assert words in refused.stderr
    assert [session["name"] for session in profd.json("status")["sessions"]] == ["default"]
    assert not (profd.state_dir / "sessions" / "aimed").exists()
