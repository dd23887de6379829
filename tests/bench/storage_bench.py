# SPDX-License-Identifier: Apache-2.0
"""The bytes that a stored sample takes, with its stack.

Each figure is a whole recording's size, with headers and names, over its samples. Names and stacks
are stored once in a segment, so the figure falls as the samples grow in number. The store's segment
has 29,400 for each busy CPU; these recordings have fewer.
"""

from pathlib import Path

from harness import Bench
from support.daemon import Profctl
from support.workspace import scratch_folder

TARGETS = {"redis": "16", "compile": "48"}


def measure(script: Path, frequency_hz: int, seconds: float) -> tuple[int, float]:
    loop = 'until ((SECONDS >= $1)); do "$0" > /dev/null; done'
    with scratch_folder() as folder:
        profctl = Profctl(folder)
        recording = folder / "recording.profd"
        options = ("--events", f"cpu-clock@f{frequency_hz}", "-o", recording)
        command = ("bash", "-ec", loop, script, int(seconds))
        profctl.run("record", *options, "--", *command, timeout=seconds + 300)
        n_samples = profctl.snapshot("--input", recording)["events"][0]["samples"]
        return n_samples, recording.stat().st_size / n_samples


def run(bench: Bench) -> None:
    for name, target in TARGETS.items():
        for frequency_hz, seconds in ((49, 180), (999, 20)):
            n_samples, size = measure(bench.workload(name), frequency_hz, bench.seconds(seconds))
            label = f"{name} at {frequency_hz} Hz, {n_samples} samples"
            bench.report(label, [size], "bytes per sample", target)
