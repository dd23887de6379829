# SPDX-License-Identifier: Apache-2.0
"""An arm64 machine in QEMU, with two CPUs, a PMU of seven counters and no network.

Its clock advances by a nanosecond with each instruction, so that results do not depend on how busy
this machine is. A second of work in the guest takes several outside.
"""

import base64
import gzip
import json
import os
import select
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

import arm64
from support.paths import PROGRAMS
from support.snapshot import Json, check_sums
from support.stacks import Stacks
from support.workspace import FLAGS

TIMEOUT = 600
WORKLOADS = {
    "busy": ["busy.c"],
    "pages": ["pages.c"],
    "split": ["split.c"],
    "split-signed": ["split.c", "-mbranch-protection=standard", "-Wl,-z,max-page-size=65536"],
    "leaf": ["leaf.c", "-mbranch-protection=pac-ret+leaf"],
    "watched": ["watched.c", "-no-pie"],
}

# Every script may use these. profd must end well, and does so when the script has.
PRELUDE = """
start_profd() {
    profd "$@" 2>profd.log &
    profd=$!
    trap 'kill $profd; wait $profd || exit 1' EXIT
    until profctl status >/dev/null 2>&1; do kill -0 $profd; sleep 0.05; done
}
as_nobody() { su nobody -c "PATH=$PATH; $*"; }
"""


def copy_libraries(root: Path, image: Path, programs: list[Path]) -> None:
    """Those that the programs need, and libpfm4, which profd loads by itself."""
    folders = [root / "lib" / arm64.TRIPLET, root / "usr/lib" / arm64.TRIPLET]

    def needed(path: Path) -> list[str]:
        lines = arm64.run(f"{arm64.TRIPLET}-objdump", "-p", path).splitlines()
        return [line.split()[1] for line in lines if " NEEDED " in line]

    wanted = ["libpfm.so.4", *(name for program in programs for name in needed(program))]
    for name in wanted:
        if not (image / "lib" / name).exists():
            found = next(folder / name for folder in folders if (folder / name).exists())
            wanted += needed(Path(shutil.copy(found, image / "lib")))


def make_image(root: Path, build: Path, image: Path) -> Path:
    for folder in ("bin", "dev", "etc", "lib", "opt/profd", "opt/work", "proc", "sys", "tmp"):
        (image / folder).mkdir(parents=True)
    (image / "tmp").chmod(0o1777)
    (image / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")
    (image / "etc/group").write_text("root:x:0:\nnogroup:x:65534:\n")
    shutil.copy(Path(__file__).with_name("init"), image)
    shutil.copy(root / "bin/busybox", image / "bin")
    shutil.copy(root / arm64.MODULE, image / "lib")
    for name in arm64.PROGRAMS:
        shutil.copy(build / name, image / "opt/profd")
    for name, (source, *flags) in WORKLOADS.items():
        command = [f"{arm64.TRIPLET}-gcc", *arm64.compiler_flags(root), *FLAGS, *flags]
        arm64.run(*command, PROGRAMS / source, "-o", image / "opt/work" / name)
    copy_libraries(root, image, list(image.glob("opt/*/*")))

    archive = image.with_suffix(".cpio")
    names = "".join(f"{path.relative_to(image)}\n" for path in sorted(image.rglob("*")))
    arm64.run("cpio", "-o", "-H", "newc", "-R", "0:0", "-O", archive, input=names, cwd=image)
    return archive


class Files(dict[str, bytes]):
    """What a script has left in its folder."""

    def text(self, name: str) -> str:
        return self[name].decode()

    def json(self, name: str) -> Any:
        return json.loads(self[name])

    def snapshot(self, name: str) -> Json:
        document = self.json(name)
        check_sums(document)
        return document

    def folded(self, name: str) -> Stacks:
        return Stacks.parse(self.text(name))


class Guest:
    def __init__(self, kernel: Path, image: Path) -> None:
        # `max` signs return addresses; QEMU's own cipher for that is far quicker than Arm's.
        command = [
            "qemu-system-aarch64", "-M", "virt", "-accel", "tcg",
            "-cpu", "max,pmu=on,pauth-impdef=on,sve=off,sme=off", "-icount", "shift=0,sleep=off",
            "-smp", "2", "-m", "1024", "-nic", "none", "-display", "none", "-monitor", "none",
            "-no-reboot", "-serial", "stdio", "-kernel", kernel, "-initrd", image,
            "-append", "console=ttyAMA0 quiet panic=-1",
        ]  # fmt: skip
        self._qemu = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._unread = b""
        self._has_booted = False

    def __enter__(self) -> "Guest":
        return self

    def __exit__(self, *_: object) -> None:
        with self._qemu:
            self._qemu.kill()

    def _read_line(self, deadline: float) -> str:
        while b"\n" not in self._unread:
            timeout = max(deadline - time.monotonic(), 0)
            if not select.select([self._qemu.stdout], [], [], timeout)[0]:
                self._qemu.kill()
                raise TimeoutError("the guest does not answer")
            more = os.read(self._qemu.stdout.fileno(), 1 << 16)
            assert more, "the guest has ended"
            self._unread += more
        line, self._unread = self._unread.split(b"\n", 1)
        return line.decode(errors="replace")

    def _receive(self) -> Files:
        deadline = time.monotonic() + TIMEOUT
        files = Files()
        while True:
            match (line := self._read_line(deadline)).split():
                case ["@@file", name, content]:
                    files[name] = gzip.decompress(base64.b64decode(content))
                case ["@@done", status]:
                    print(*(files.get(name, b"").decode() for name in ("log", "profd.log")))
                    assert status == "0", "the script has failed"
                    return files
                case _:
                    print(line)

    def run(self, script: str) -> Files:
        """Runs a shell script as root. Every command in it must succeed."""
        if not self._has_booted:
            self._receive()
            self._has_booted = True
        self._qemu.stdin.write(base64.b64encode((PRELUDE + script).encode()) + b"\n")
        self._qemu.stdin.flush()
        return self._receive()
