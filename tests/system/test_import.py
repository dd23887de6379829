# SPDX-License-Identifier: Apache-2.0
"""profctl import, on recordings that perf makes of our own commands."""

import os
import random
import re
import signal
import subprocess
import time
from collections import Counter
from datetime import datetime

import pytest
from support.needs import need_mount_namespace, need_program, need_root
from support.processes import as_user, children, wait_until
from support.snapshot import only
from support.workspace import TIMEOUT

CLOCK = "-e cpu-clock -F 997"


@pytest.fixture
def perf(work):
    """Runs perf in the workspace, and keeps its cache of binaries there."""
    need_root()
    program = need_program("perf")

    def run(arguments, **options):
        env = {"HOME": str(work.path), "PATH": os.environ["PATH"]}
        command = [program, *arguments.split()]
        return subprocess.run(
            command,
            cwd=work.path,
            env=env,
            capture_output=True,
            timeout=TIMEOUT,
            check=True,
            **options,
        ).stdout

    return run


def record(perf, options, command="./split 200", output="perf.data"):
    return perf(f"record --no-bpf-event --no-buildid-cache -o {output} {options} {command}")


def counts_by_perf(perf):
    samples, values = Counter(), Counter()
    for line in perf("script -i perf.data -F event,period").decode().splitlines():
        period, event = line.split()
        samples[event[:-1]] += 1
        values[event[:-1]] += int(period)
    return {event: (samples[event], values[event]) for event in samples}


def counts_by_profd(profctl):
    events = profctl.snapshot("--input", "out")["events"]
    return {event["name"]: (event["samples"], event["value"]) for event in events}


@pytest.mark.parametrize(
    "options",
    [
        "-e cpu-clock/freq=997/,page-faults/period=1/ --sample-cpu",
        "-e {cpu-clock,page-faults}:S -F 997",
        f"{CLOCK} -z --call-graph dwarf",
        f"{CLOCK} --per-thread",
        f"{CLOCK} -d -W --all-cgroups --switch-events --namespaces --buildid-mmap",
    ],
    ids=["two-events", "leader-sampling", "compressed", "per-thread", "more-fields"],
)
def test_counts_agree_with_perf(profctl, work, perf, options):
    work.compile("split.c")
    record(perf, options)
    done = profctl.run("import", work / "perf.data", "-o", "out")
    assert "warning" not in done.stderr
    assert counts_by_profd(profctl) == counts_by_perf(perf)
    assert profctl.folded("--input", "out").matching("^split;.*seventy").total() > 100


@pytest.mark.parametrize("form", ["file", "file-through-pipe", "pipe"])
def test_stack_copies_are_unwound(profctl, work, perf, form):
    work.compile("split.c")
    data = record(
        perf, f"{CLOCK} --call-graph dwarf", output="-" if form == "pipe" else "perf.data"
    )
    if form == "file":
        profctl.run("import", "-i", work / "perf.data", "-o", "out")
    else:
        data = data if form == "pipe" else (work / "perf.data").read_bytes()
        profctl.run("import", "-", "-o", "out", input=data, encoding=None)
    stacks = profctl.folded("--input", "out")
    stacks.expect("^split;_start;.*;main;seventy", 62, 76)
    stacks.expect("^split;_start;.*;main;twenty", 14, 26)


def test_a_pipe_that_does_not_fit_in_the_temporary_folder(profctl, work, perf):
    need_mount_namespace()
    work.compile("split.c")
    record(perf, f"{CLOCK} --call-graph dwarf")
    # The programs' copies are under /tmp, and only the working folder still leads there.
    script = (
        "mount -t tmpfs -o size=64k tmpfs /tmp && mkdir /tmp/programs && "
        'mount --no-canonicalize --bind programs /tmp/programs && exec /tmp/programs/profctl "$@"'
    )
    done = profctl.run(
        *("import", "-", "-o", "out"),
        wrapper=["unshare", "--mount", "sh", "-c", script],
        input=(work / "perf.data").read_bytes(),
        encoding=None,
        status=1,
    )
    assert b"cannot copy it to /tmp: No space left on device" in done.stderr
    assert not (profctl.home / "out").exists()


def test_an_import_needs_no_privileges(profctl, work, perf):
    work.compile("split.c")
    record(perf, f"{CLOCK} --call-graph dwarf")
    with open(work / "perf.data", "rb") as data:
        done = profctl.run("import", "-", "-o", "-", stdin=data, wrapper=as_user(), encoding=None)
    (profctl.home / "out").write_bytes(done.stdout)
    profctl.folded("--input", "out").expect(";main;seventy", 62, 76)


def test_frame_pointer_chains(profctl, work, perf):
    work.compile("split.c", "-fno-omit-frame-pointer")
    record(perf, f"{CLOCK} -g")
    profctl.run("import", work / "perf.data", "-o", "out")
    stacks = profctl.folded("--input", "out")
    assert stacks.matching(";main;seventy").total() > 0.6 * stacks.total()


def test_a_rebuilt_program_lends_no_names(profctl, work, perf):
    work.compile("busy.c")
    record(perf, CLOCK, "./busy 100")
    work.compile("busy.c", "-DWORK=impostor")
    profctl.run("import", work / "perf.data", "-o", "out")
    snapshot = profctl.snapshot("--input", "out")
    assert only(snapshot["dsos"], path=str(work / "busy"))["samples"]["cpu-clock"] > 50
    profctl.folded("--input", "out").expect_none("impostor")


@pytest.mark.parametrize("options", ["", "-k monotonic"])
def test_samples_keep_their_time_of_day(profctl, work, perf, options):
    work.compile("split.c")
    before = time.time()
    record(perf, f"{CLOCK} {options}")
    after = time.time()
    if options:
        os.utime(work / "perf.data", (0, 0))
    profctl.run("import", work / "perf.data", "-o", "out")
    span = profctl.snapshot("--input", "out")["range"]
    start, end = (datetime.fromisoformat(span[key]).timestamp() for key in ("start", "end"))
    assert before - 1 <= start < end <= after + 1


def test_a_cut_file_gives_what_is_left(profctl, work, perf):
    work.compile("split.c")
    record(perf, f"{CLOCK} --call-graph dwarf")
    n_samples = counts_by_perf(perf)["cpu-clock"][0]
    os.truncate(work / "perf.data", (work / "perf.data").stat().st_size // 2)
    assert "cut off" in profctl.run("import", work / "perf.data", "-o", "out").stderr
    assert 0.4 * n_samples < counts_by_profd(profctl)["cpu-clock"][0] < 0.6 * n_samples


@pytest.mark.slow
def test_damage_anywhere_is_survived(profctl, work, perf):
    """A private profd that crashes is reported as having ended."""
    work.compile("busy.c")
    record(perf, "-e cpu-clock,page-faults -F 97 --call-graph dwarf,256", "./busy 30")
    intact = (work / "perf.data").read_bytes()
    chance = random.Random(1)
    for _ in range(40):
        damaged = bytearray(intact)
        end = chance.choice([104, 600, len(intact)])
        for _ in range(1 + end // 300):
            damaged[chance.randrange(8, end)] = chance.choice([0, 1, 0x80, 0xFF])
        (work / "damaged").write_bytes(damaged)
        done = profctl.run("import", work / "damaged", "-o", "out", status=None)
        assert done.returncode in (0, 1)
        assert not re.search("profd ended|runtime error", done.stderr)
        if done.returncode == 0:
            profctl.snapshot("--input", "out")


def test_ctrl_c_lets_a_pipe_finish(profctl, work, perf):
    work.compile("split.c")
    data = record(perf, CLOCK, output="-")
    importer = work.spawn(profctl.program("profctl"), "import", "-", "-o", "out", env=profctl.env)
    wait_until(lambda: children(importer.pid, "profd"), "the import to begin")
    importer.send_signal(signal.SIGINT)
    importer.communicate(data)
    assert importer.returncode == 0
    assert profctl.folded("--input", work / "out").total() > 150


def test_counts_without_samples_are_refused(profctl, work, perf):
    perf("stat record -e task-clock -o perf.data true")
    done = profctl.run("import", work / "perf.data", "-o", "out", status=1)
    assert "perf stat record" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("absent -o out", 1, "No such file"),
        ("empty -o out", 1, "empty: it is empty"),
        ("text -o out", 1, "text: it is not a recording of perf"),
        ("head -o out", 1, "header is damaged"),
        (". -o out", 1, "is a folder"),
        ("text -o text", 2, "would replace the recording"),
        ("text", 2, "-o FILE"),
        ("-o out", 2, "one recording"),
    ],
)
def test_what_is_no_recording_is_refused(profctl, arguments, status, words):
    files = {"empty": b"", "head": b"PERFILE2\x68" + bytes(20), "text": b"make 123 cycles\n" * 9}
    for name, content in files.items():
        (profctl.home / name).write_bytes(content)
    assert re.search(words, profctl.run("import", *arguments.split(), status=status).stderr)
    assert sorted(os.listdir(profctl.home)) == sorted(files)
