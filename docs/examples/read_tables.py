#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""read_tables.py [SESSION]: the busiest services of the last minute, from the shared tables.

It needs only Python, and the right to read: root, or the group profd. The offsets are those of
shared-tables.md.
"""

import json
import mmap
import os
import socket
import struct
import sys
import time

SERVICES, EVENTS, STRINGS = 7, 8, 10


def map_tables(session: str) -> mmap.mmap:
    call = {"method": "io.profd.Control.GetTables", "parameters": {"name": session}}
    with socket.socket(socket.AF_UNIX) as profd:
        profd.connect(os.environ.get("PROFD_RUNTIME_DIR", "/run/profd") + "/control")
        profd.sendall(json.dumps(call).encode() + b"\0")
        reply, fds, _, _ = socket.recv_fds(profd, 65536, 1)
    if not fds:
        sys.exit(json.loads(reply.rstrip(b"\0"))["parameters"]["message"])
    memory = mmap.mmap(fds[0], 0, prot=mmap.PROT_READ)
    os.close(fds[0])
    if struct.unpack_from("=8sI", memory) != (b"PROFDTBL", 1):
        sys.exit("these tables are of another version")
    return memory


def copy_section(memory: mmap.mmap, index: int) -> tuple[bytes, int, int]:
    """Its rows, the size of one, and where the counts are in it."""
    start, entry_bytes = struct.unpack_from("=II", memory, 24)
    offset, row_bytes, counts_at, _, n_rows = struct.unpack_from(
        "=QIIII", memory, start + index * entry_bytes
    )
    return memory[offset : offset + n_rows * row_bytes], row_bytes, counts_at


def copy_sections(memory: mmap.mmap, *indexes: int) -> list[tuple[bytes, int, int]]:
    """A copy is whole if the sequence number was even, and stood still meanwhile."""
    for _ in range(1000):
        sequence = struct.unpack_from("=Q", memory, 16)[0]
        sections = [copy_section(memory, index) for index in indexes]
        if sequence % 2 == 0 and struct.unpack_from("=Q", memory, 16)[0] == sequence:
            return sections
        time.sleep(0.001)
    sys.exit("profd has stopped in the middle of a change")


def main() -> None:
    memory = map_tables(sys.argv[1] if len(sys.argv) > 1 else "default")
    services, events, strings = copy_sections(memory, SERVICES, EVENTS, STRINGS)

    def string(offset: int) -> str:
        """Any program chooses its own name, so it is escaped for the terminal."""
        return repr(strings[0][offset : strings[0].index(b"\0", offset)])[2:-1]

    rows, row_bytes, counts_at = services
    found = []
    for at in range(0, len(rows), row_bytes):
        serial, comm, unit = struct.unpack_from("=QII", rows, at)
        samples, value = struct.unpack_from("=QQ", rows, at + counts_at)  # event 0, the window
        if serial != 0 and value != 0:
            found.append((value, samples, string(comm) if at > 0 else "[other]", string(unit)))

    print(f"{string(struct.unpack_from('=I', events[0])[0]):>16} {'samples':>8}  process, unit")
    for value, samples, comm, unit in sorted(found, reverse=True)[:20]:
        print(f"{value:16} {samples:8}  {comm} {unit}".rstrip())


if __name__ == "__main__":
    main()
