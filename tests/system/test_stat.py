# SPDX-License-Identifier: Apache-2.0
"""`profctl stat`."""

import json
import os
import signal
import subprocess

import pytest
from support.cgroups import scratch_cgroup
from support.needs import has_pmu, need_program, need_root
from support.privileges import need_unprivileged_events
from support.processes import as_user, children
from support.snapshot import only
from support.workspace import finish


@pytest.fixture(autouse=True)
def _root():
    need_root()


def counts(document):
    return {event["name"]: event["count"] for event in document["events"]}


def start_stat(profctl, work, *options):
    """Returns once it is counting, which its first interval shows."""
    command = (profctl.program("profctl"), "stat", "--json", "--interval", "100ms", *options)
    process = work.spawn(*command, env=profctl.env, bufsize=0)
    assert "interval" in json.loads(process.stdout.readline())
    return process


def whole_of(process):
    return json.loads(finish(process).stdout.splitlines()[-1])


def test_it_agrees_with_perf(profctl, work):
    """Both watch the same run: perf starts the command, which waits until we count it too."""
    events = "page-faults,task-clock"
    load = f"{work.compile('pages.c')} 30000; {work.compile('busy.c')} 600"
    perf = [need_program("perf"), "stat", "-x,", "-o", work / "perf.csv", "-e", events]
    theirs = work.spawn_held(*perf, "--", "sh", "-c", load)
    ours = start_stat(profctl, work, "-e", events, "--pid", children(theirs.pid)[0])
    finish(theirs)

    rows = [line.split(",") for line in (work / "perf.csv").read_text().splitlines()[2:]]
    faults, clock = (float(row[0]) * (1e6 if row[1] == "msec" else 1) for row in rows)
    expected = {"page-faults": faults, "task-clock": clock}
    assert counts(whole_of(ours)) == pytest.approx(expected, rel=0.02)


def test_a_command_is_counted_from_its_exec(profctl, work):
    program = work.compile("split.c")
    done = profctl.run("stat", "--json", "-e", "task-clock,faults", "--", program, 500)
    perf = [need_program("perf"), "stat", "-x,", "-e", "faults", "--", program, "0"]
    theirs = subprocess.run(perf, capture_output=True, text=True, check=True).stderr
    counted = counts(json.loads(done.stdout))
    assert counted["task-clock"] == pytest.approx(1000 * int(done.stderr), rel=0.1)
    assert counted["page-faults"] == pytest.approx(int(theirs.split(",")[0]), abs=10)


def test_the_usual_events_as_a_table(profctl):
    done = profctl.run("stat", "--", "echo", "hello")
    assert done.stdout.startswith("hello\n")
    rows = {line.split()[0]: line for line in done.stdout.splitlines()}
    assert "CPUs" in rows["task-clock"]
    assert int(rows["page-faults"].split()[1]) > 10
    assert ("no hardware PMU" in rows["cycles"]) != has_pmu()


def test_what_cannot_be_counted_is_never_zero(profctl):
    if has_pmu():
        pytest.skip("needs a machine without a PMU")
    done = profctl.run("stat", "--json", "-e", "cycles,cache-misses", "--", "true")
    cycles, misses = json.loads(done.stdout)["events"]
    assert (cycles["name"], cycles["status"]) == ("cpu-clock", "fallback")
    assert cycles["running_fraction"] == 1
    assert (misses["status"], misses["count"]) == ("unsupported", None)
    assert "cache-misses" in done.stderr
    profctl.run("stat", "-e", "cache-misses", "--", "true", status=1)
    profctl.run("stat", "-e", "cycles", "--strict", "--", "true", status=1)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--", "sh", "-c", "exit 7"], 7),
        (["--", "no-such-program"], 127),
        (["-e", "cylces", "--", "touch", "ran"], 2),
        (["--interval", "1ms", "--", "touch", "ran"], 2),
        (["--pid", 2**22, "--", "touch", "ran"], 1),
        (["-o", "missing/file", "--", "touch", "ran"], 1),
    ],
)
def test_exit_status(profctl, arguments, status):
    profctl.run("stat", *arguments, status=status)
    assert not (profctl.home / "ran").exists()


def test_cpus_and_intervals_add_up(profctl, work):
    cpu = max(os.sched_getaffinity(0))
    command = ("taskset", "-c", cpu, work.compile("busy.c"), 300)
    options = ("-e", "task-clock", "--per-cpu", "--interval", "50ms")
    lines = profctl.ctl("stat", "--json", *options, "--", *command).splitlines()
    *intervals, whole = (json.loads(line)["events"][0] for line in lines)
    assert len(intervals) > 1
    assert sum(interval["count"] for interval in intervals) == whole["count"]
    assert sum(row["count"] for row in whole["cpus"]) == whole["count"]
    assert only(whole["cpus"], cpu=cpu)["count"] > 0.9 * whole["count"]
    assert "all" in profctl.ctl("stat", *options, "--", "true")


def test_a_cpu_is_counted_for_the_duration(profctl):
    cpu = max(os.sched_getaffinity(0))
    document = profctl.json("stat", "-e", "cpu-clock", "--cpus", cpu, "--duration", "300ms", "-A")
    assert document["elapsed_seconds"] >= 0.3
    assert [row["cpu"] for row in document["events"][0]["cpus"]] == [cpu]
    assert counts(document)["cpu-clock"] >= 0.3e9


def test_a_cpu_is_counted_past_the_check_that_it_is_still_online(profctl):
    cpu = max(os.sched_getaffinity(0))
    document = profctl.json("stat", "-e", "cpu-clock", "--cpus", cpu, "--duration", "1500ms")
    assert counts(document)["cpu-clock"] >= 1.5e9


def test_a_clock_cannot_leave_the_kernel_out(profctl):
    done = profctl.run("stat", "--json", "-e", "cpu-clock:u", "--", "true")
    assert "a clock counts user and kernel time alike" in done.stderr
    assert list(counts(json.loads(done.stdout))) == ["cpu-clock"]


def test_more_breakpoints_than_registers(profctl):
    done = profctl.run("stat", "-e", ",".join(["cs"] + 20 * ["mem:0x1000:w"]), "--", "true")
    if "no hardware breakpoints" in done.stderr:
        pytest.skip("needs hardware breakpoints")
    assert "every breakpoint register is in use" in done.stderr


@pytest.mark.parametrize(
    ("option", "words"),
    [("--cgroup", "there is no cgroup absent"), ("--unit", "absent.service is not running")],
)
def test_a_cgroup_that_is_not_there(profctl, option, words):
    refused = profctl.run("stat", option, "absent", "--", "true", status=1)
    if "no cgroup v2 hierarchy" in refused.stderr:
        pytest.skip("needs a cgroup v2 hierarchy")
    assert words in refused.stderr


@pytest.mark.parametrize("option", ["--cgroup", "--unit"])
def test_a_cgroup_is_counted_without_its_neighbours(profctl, work, option):
    name, pages = f"{work.path.name}.service", work.compile("pages.c")
    with scratch_cgroup(name) as folder:
        load = f"{pages} 20000; echo 0 >{folder}/cgroup.procs; {pages} 5000"
        done = profctl.run("stat", "--json", "-e", "faults", option, name, "--", "sh", "-c", load)
    assert 5000 <= counts(json.loads(done.stdout))["page-faults"] < 5500


def test_lists_as_they_come_from_a_file(profctl):
    cpu = max(os.sched_getaffinity(0))
    lists = ("-e", "cpu-clock\r\n\tfaults\r\n", "--cpus", f"\t{cpu}\r\n")
    document = profctl.json("stat", *lists, "--duration", "10ms", "-A")
    assert list(counts(document)) == ["cpu-clock", "page-faults"]
    assert [row["cpu"] for row in document["events"][0]["cpus"]] == [cpu]


def test_a_process_named_twice_counts_once(profctl, work):
    target = work.spawn_held(work.compile("pages.c"), 5000)
    stat = start_stat(profctl, work, "-e", "faults", "--pid", f"{target.pid},{target.pid}")
    finish(target)
    assert 5000 <= counts(whole_of(stat))["page-faults"] < 5100


def test_ctrl_c_prints_the_counts(profctl, work):
    stat = start_stat(profctl, work, "-e", "cpu-clock")
    stat.send_signal(signal.SIGINT)
    whole = whole_of(stat)
    assert "interval" not in whole
    assert counts(whole)["cpu-clock"] > 0


def test_without_root(profctl, work):
    need_unprivileged_events()
    options = ("--json", "-e", "task-clock,faults,cs")
    done = profctl.run("stat", *options, "--", work.compile("pages.c"), 5000, wrapper=as_user())
    counted = counts(json.loads(done.stdout))
    assert counted["task-clock"] > 0
    assert 5000 <= counted["page-faults:u"] < 5300
    assert counted["context-switches"] is None
    assert "perf_event_paranoid" in done.stderr
    refused = profctl.run("stat", "--pid", os.getpid(), wrapper=as_user(), status=1)
    assert "another user's" in refused.stderr
