# SPDX-License-Identifier: Apache-2.0
"""The methods of a private profd, called as profctl would not call them."""

import fcntl
import json
import os
import socket
import struct
import subprocess

import pytest
from support.interface import Interface
from support.needs import need_root
from support.paths import program
from support.varlink import CONTROL, Varlink

EVENTS = "io.profd.Events"


@pytest.fixture
def owner(profctl):
    """The connection to a private profd, which must exit cleanly when that is closed."""
    need_root()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(profctl.home / "pair"))
        listener.listen()
        client = Varlink(profctl.home / "pair")
        with listener.accept()[0] as end:
            command = [program("profd"), "--private", str(end.fileno())]
            process = subprocess.Popen(command, env=profctl.env, pass_fds=[end.fileno()])
    try:
        with client:
            yield client
        assert process.wait(30) == 0
    finally:
        process.kill()
        process.wait()


def call_with(client, method, files, **parameters):
    call = json.dumps({"method": f"{CONTROL}.{method}", "parameters": parameters})
    socket.send_fds(client, [call.encode() + b"\0"], [file.fileno() for file in files])
    return client.receive()


def test_mistakes_are_refused(owner):
    mistakes = [
        ("Start", {}, "WrongState"),
        ("Reset", {"name": "record"}, "WrongState"),
        ("Wait", {"name": "record"}, "NoSuchSession"),
        ("Record", {}, "InvalidArgument"),
        ("Import", {}, "InvalidArgument"),
        ("Import", {"path": "perf.data"}, "InvalidArgument"),
        ("io.profd.Doctor.Examine", {"all": True}, "InvalidArgument"),
        (f"{EVENTS}.List", {"word": "cycles"}, "InvalidArgument"),
        (f"{EVENTS}.List", {"words": ["a"] * 33}, "InvalidArgument"),
        (f"{EVENTS}.ReadCounts", {}, "WrongState"),
        (f"{EVENTS}.ReadCounts", {"all": True}, "InvalidArgument"),
        (f"{EVENTS}.StartCounting", {"pids": []}, "InvalidArgument"),
        (f"{EVENTS}.StartCounting", {"pids": [os.getpid()], "command": True}, "InvalidArgument"),
    ]
    for method, parameters, error in mistakes:
        assert owner.error_of(method, **parameters) == error, (method, parameters)
    assert owner.call("Status")["sessions"] == []
    owner.call("Flush")


def test_counts_and_findings_have_their_declared_types(owner):
    events = Interface(EVENTS)
    events.check(owner.call(f"{EVENTS}.List", words=["clock"], all=True), "List")
    counting = {"events": "cycles,page-faults,branch-misses", "pids": [os.getpid()]}
    events.check(owner.call(f"{EVENTS}.StartCounting", per_cpu=True, **counting), "StartCounting")
    assert owner.error_of(f"{EVENTS}.StartCounting", **counting) == "WrongState"
    events.check(owner.call(f"{EVENTS}.ReadCounts"), "ReadCounts")
    Interface("io.profd.Doctor").check(owner.call("io.profd.Doctor.Examine"), "Examine")


def test_an_import_has_its_declared_type(owner, work):
    """The input is what perf writes to a pipe for a cpu-clock that takes no sample."""
    attr = struct.pack("=IIQQQ", 1, 128, 0, 1_000_000, 7).ljust(128, b"\0")
    event = struct.pack("=IHH", 64, 0, 144) + attr + struct.pack("=Q", 1)
    (work / "perf.data").write_bytes(b"PERFILE2" + struct.pack("=Q", 16) + event)
    with open(work / "perf.data", "rb") as recording, open(work / "out", "wb") as output:
        reply = call_with(owner, "Import", [recording, output])["parameters"]
    Interface(CONTROL).check(reply, "Import")
    assert "the recording has no samples" in reply["warnings"]


@pytest.mark.slow
def test_a_recording_that_nobody_reads_fails_in_the_end(owner):
    reading, writing = os.pipe()
    with open(reading, "rb"), open(writing, "wb", buffering=0) as pipe:
        pipe.write(bytes(fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)))
        sampling = {"events": "cpu-clock@f9", "pids": [os.getpid()]}
        assert "error" not in call_with(owner, "Record", [pipe], sampling=sampling)
        owner.settimeout(90)
        owner.send_call("Stop", name="record")
        assert "nothing has read it for 30 s" in owner.receive()["parameters"]["message"]


def test_a_hang_up_ends_an_import(owner, work):
    """The fixture asserts that profd exits cleanly."""
    attr = struct.pack("=IIQQQ", 1, 128, 0, 1_000_000, 7).ljust(128, b"\0")
    event = struct.pack("=IHH", 64, 0, 144) + attr + struct.pack("=Q", 1)
    rounds = struct.pack("=IHH", 68, 0, 8) * 512
    reading, writing = os.pipe()
    with open(writing, "wb", buffering=0) as pipe:
        with open(reading, "rb") as recording, open(work / "out", "wb") as output:
            pipe.write(b"PERFILE2" + struct.pack("=Q", 16) + event)
            call = json.dumps({"method": f"{CONTROL}.Import", "parameters": {}}).encode()
            socket.send_fds(owner, [call + b"\0"], [recording.fileno(), output.fileno()])
        sample = struct.pack("=IHHQIIQ", 9, 2, 32, 0x1000, 7, 7, 1) * 128
        for _ in range(100):
            pipe.write(sample + rounds)
        owner.close()

        def feed():
            for _ in range(10_000):
                pipe.write(sample + rounds)

        with pytest.raises(BrokenPipeError):
            feed()
