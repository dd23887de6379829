# SPDX-License-Identifier: Apache-2.0
"""Where counts are not what they seem, the output says so."""

import os
import signal
from pathlib import Path

from support.snapshot import only
from support.workspace import finish


def test_throttled_values_are_called_too_low(profctl):
    text = profctl.ctl("report", "--input", Path(__file__).parents[1] / "golden/version1.profd")
    assert " times throttled (so values are too low)" in text


def test_the_losses_of_a_target_are_not_its_own(profd, work):
    program = work.compile("pages.c")
    target, other = (work.spawn_held(program, 5000) for _ in range(2))
    with profd.session("--events", "page-faults@1", "--pid", target.pid) as name:
        os.kill(profd.pid, signal.SIGSTOP)
        finish(other)
        os.kill(profd.pid, signal.SIGCONT)
    (event,) = only(profd.json("status")["sessions"], name=name)["events"]
    assert event["lost"] > 0
    assert event["lost_is_shared"]
    assert "lost (of any process)" in profd.ctl("report", "--session", name)
