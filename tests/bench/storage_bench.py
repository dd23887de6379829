# SPDX-License-Identifier: Apache-2.0
"""The bytes that a stored sample takes, with its stack.

Each figure is a whole recording's size, with headers and names, over its samples. The recording has
the length of one segment of the store, or less, and only the workload's own processes.
"""

from pathlib import Path

from harness import Bench
from support.daemon import Profctl
from support.workspace import scratch_folder

TARGETS = {"redis": "16", "compile": "48"}


def measure(script: Path, frequency_hz: int, seconds: float) -> float:
    loop = 'until ((SECONDS >= $1)); do "$0" > /dev/null; done'
    with scratch_folder() as folder:
        profctl = Profctl(folder)
        recording = folder / "recording.profd"
        options = ("--events", f"cpu-clock@f{frequency_hz}", "-o", recording)
        command = ("bash", "-ec", loop, script, int(seconds))
        profctl.run("record", *options, "--", *command, timeout=seconds + 300)
        n_samples = profctl.snapshot("--input", recording)["events"][0]["samples"]
        return recording.stat().st_size / n_samples


def run(bench: Bench) -> None:
    for name, target in TARGETS.items():
        for frequency_hz, seconds in ((49, 120), (999, 20)):
            size = measure(bench.workload(name), frequency_hz, bench.seconds(seconds))
            bench.report(f"{name} at {frequency_hz} Hz", [size], "bytes per sample", target)
