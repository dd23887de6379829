# SPDX-License-Identifier: Apache-2.0
"""The man pages and the completion know what the programs do."""

import os
import re
import subprocess

import pytest
from support.needs import need_program, need_root
from support.paths import BUILD, SOURCE, program
from support.processes import wait_until
from support.profiles import CLOCK, Profile, counter

OPTION = re.compile(r"^  (?:(-\w), |    )(--[a-z-]+)", re.MULTILINE)
SHARED = {"start": "SAMPLING TARGETS", "record": "SAMPLING TARGETS", "stat": "SAMPLING TARGETS"}


def sections(page):
    """By the first word of each heading."""
    source = (SOURCE / f"docs/{page}.scd").read_text()
    subprocess.run(
        [need_program("scdoc")], input=source, text=True, check=True, stdout=subprocess.PIPE
    )
    parts = re.split(r"^##? (\S+).*$", source, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def commands(profctl):
    return re.findall(r"^  (\w+)  +[A-Z]", profctl.ctl("--help"), re.MULTILINE)


def undocumented(help_text, manual):
    options = OPTION.findall(help_text)
    assert options
    spellings = [f"*{short}*, *{long}*" if short else f"*{long}*" for short, long in options]
    return [each for each in spellings if each not in manual]


def test_every_command_and_option_is_in_the_manual(profctl):
    manual = sections("profctl.1")
    assert len(commands(profctl)) > 15
    for command in commands(profctl):
        shared = [*SHARED.get(command, "SELECTION").split(), "OUTPUT"]
        text = "".join(manual[name] for name in (command, *shared))
        assert undocumented(profctl.ctl(command, "--help"), text) == [], command

    formats = re.search("none of ([^;\n]*)", profctl.run("export", "-f", "?", status=2).stderr)[1]
    for name in formats.split(", "):
        assert f"*{name}* (." in manual["export"]


@pytest.mark.parametrize("page", ["profctl.1", "profd.8", "profd.conf.5", "profd-exporter.8"])
def test_no_markup_is_left_in_a_man_page(page):
    with (SOURCE / f"docs/{page}.scd").open() as source:
        roff = subprocess.check_output([need_program("scdoc")], stdin=source, text=True)
    # scdoc takes no _ that follows a letter for markup, even across a *.
    assert re.findall(r"\\fR_\w+", roff) == []


def test_profd_and_every_setting_are_in_the_manual():
    def profd(*arguments):
        return subprocess.check_output([program("profd"), *arguments], text=True)

    assert undocumented(profd("--help"), sections("profd.8")["OPTIONS"]) == []
    settings = profd("--check-config", "--config", SOURCE / "systemd/profd.conf")
    manual = sections("profd.conf.5")
    parts = re.split(r"^(\[\w+\])$", settings, flags=re.MULTILINE)
    assert len(parts) > 5
    for section, text in zip(parts[1::2], parts[2::2], strict=True):
        for key in re.findall(r"^([a-z-]+) *=", text, re.MULTILINE):
            assert f"\n*{key}* (" in manual[section]


def test_configured_events_have_the_rate_that_the_manual_gives(new_profd):
    rate = re.search(r"without a rate runs\s+at (\d+) Hz", sections("profd.conf.5")["[default]"])[1]
    profd = new_profd(config="[default]\nevents = cpu-clock\n[session more]\nevents = faults\n")
    sessions = profd.json("status")["sessions"]
    assert [each["events"][0]["frequency_hz"] for each in sessions] == [int(rate)] * 2


class Shell:
    """An interactive shell in tmux, with the completion as the build has made it."""

    def __init__(self, profctl, name):
        self.profctl = profctl
        folder = BUILD / "scripts"
        if not (folder / "_profctl").exists():
            pytest.skip("needs a build folder")
        command, setup = {
            "bash": (["--norc"], f"source {folder}/profctl"),
            "zsh": (["-f"], f"fpath+=({folder}); autoload compinit; compinit -uD; bindkey -e"),
        }[name]
        self.tmux("new-session", "-d", "-x", "200", need_program(name), *command)
        self.tmux("send-keys", f"HISTFILE=; PATH={BUILD}:$PATH; {setup}; PS1='> '; clear", "Enter")
        wait_until(lambda: self.screen() == ">", "the prompt")

    def tmux(self, *arguments):
        command = [need_program("tmux"), "-f", os.devnull, "-S", self.profctl.home / "tmux"]
        return subprocess.check_output(
            [*command, *arguments], env=self.profctl.env, cwd=self.profctl.home, text=True
        )

    def screen(self):
        return self.tmux("capture-pane", "-p").strip()

    def complete(self, typed):
        """What Tab makes of the line. The % after it shows that the shell is done."""
        self.tmux("send-keys", "-l", f"profctl {typed}\t%")
        line = wait_until(lambda: re.match(r"> profctl (.*)%$", self.screen(), re.MULTILINE), typed)
        self.tmux("send-keys", "C-u", "C-l")
        wait_until(lambda: self.screen() == ">", "an empty line")
        return line[1].rstrip()


@pytest.fixture(params=["bash", "zsh"])
def shell(request, profctl):
    shell = Shell(profctl, request.param)
    yield shell
    shell.tmux("kill-server")


def test_completion(profctl, shell):
    (profctl.state_dir / "sessions/nightly").mkdir(parents=True)
    events = [CLOCK, counter("sched:sched_switch"), counter("$(touch run-me)")]
    Profile(events).sample("f").save(profctl.home)

    for line in (
        "rep|ort",
        "help anno|tate",
        "report --min|-percent",
        "report --tree --call|",
        "export --format ppr|of",
        "export -f sq|lite",
        "export --format=pro|",
        "export --format=prom|etheus",
        "top --by unit,func|tion",
        "start --stacks dw|arf",
        "report --session ni|ghtly",
        "stop ni|ghtly",
        "diff nightly mad|e.profd",
        "report --input mad|e.profd",
        "report --input=mad|e.profd",
        "report -i made.profd --events cpu-clock,sched:sc|hed_switch",
        "report -i made.profd -e cp|u-clock",
        "record -o out --stri|ct",
        "record -o out -- profct|l",
        "stat -e cs profct|l",
    ):
        assert shell.complete(line.partition("|")[0]) == line.replace("|", "")
    assert not (profctl.home / "run-me").exists()

    need_root()
    assert shell.complete("start --events cycles,page-fa") == "start --events cycles,page-faults"
