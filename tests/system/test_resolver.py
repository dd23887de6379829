# SPDX-License-Identifier: Apache-2.0
"""The resolver's answers about real files, against those of binutils. None of them is run."""

import errno
import os
import random
import re
import struct
from collections import Counter
from pathlib import Path

import pytest
from support import resolver as protocol
from support.needs import need_program, need_root, need_x86_64
from support.paths import program
from support.probe import BITS_32
from support.processes import status_number
from support.resolver import Resolver, cfi_rows, instructions, symbols, tool_output

MACHINES = {
    "x86-64": ("/usr/lib/x86_64-linux-gnu/libc.so.6", "x86_64-linux-gnu-", {"rbp": 6, "ra": 16}),
    "i386": ("/usr/lib32/libc.so.6", "x86_64-linux-gnu-", {"ebp": 5, "ra": 8}),
    "arm64": ("/usr/aarch64-linux-gnu/lib/libc.so.6", "aarch64-linux-gnu-", {"x29": 29, "ra": 30}),
}


@pytest.fixture
def resolver():
    with Resolver() as started:
        yield started


@pytest.fixture(params=MACHINES)
def libc(request):
    """A C library, the prefix of its binutils, and the numbers of two registers."""
    path, prefix, registers = MACHINES[request.param]
    if not Path(path).exists():
        pytest.skip(f"needs {path}")
    need_program(f"{prefix}objdump")
    return Path(path), prefix, registers


def assemble(work, text, *flags, cc="gcc"):
    (work / "code.s").write_text(text + '\n.section .note.GNU-stack, "", %progbits\n')
    return work.compile(work / "code.s", "-nostdlib", "-static", *flags, cc=cc)


def check_ranges(resolver, answers):
    """Whoever asks at either end of an answer's range is told the same."""
    for answer in answers:
        for offset in (answer.offsets[0], answer.offsets[-1]):
            other = resolver.query([offset])[offset]
            assert (other.name, other.function, other.rule) == (
                answer.name,
                answer.function,
                answer.rule,
            )


def test_the_process_has_no_privileges_and_no_files(resolver):
    need_root()
    resolver.load(Path("/bin/sh"))
    folder = Path(f"/proc/{resolver.process.pid}")
    status = dict(re.findall(r"(\w+):\s*(.*)", (folder / "status").read_text().replace(" ", "-")))
    assert status["Uid"].split() == status["Gid"].split() == ["65534"] * 4
    assert not status["Groups"].strip("-")
    assert int(status["CapPrm"], 16) == int(status["CapEff"], 16) == 0
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert all(name.isdigit() for name in os.listdir(folder / "root"))


def test_rules_are_readelfs_rows(resolver, libc):
    path, _, registers = libc
    rows = cfi_rows(path)
    resolver.load(path)
    n_wide = 0
    for address in random.Random(1).sample(sorted(rows), 1500):
        answer = resolver.at(address)
        if answer.rule.kind == "root":
            continue
        assert answer.rule.cfa == rows[address]["CFA"]
        for name, number in registers.items():
            saved = re.fullmatch(r"c([-+]\d+)", rows[address].get(name, ""))
            assert not saved or answer.rule.steps[number] == f"[cfa{saved[1]}]"
        # From its far end too, an answer reaches back to the row's start and no further.
        last = answer.offsets[-1]
        start = resolver.query([last])[last].offsets.start
        assert start >= answer.offsets.start
        n_wide += start == answer.offsets.start
    assert n_wide > 1450


def test_rules_read_from_code_agree_with_the_compilers(resolver, work, libc):
    path, prefix, _ = libc
    work.run(f"{prefix}objcopy", "-R", ".eh_frame", "-R", ".eh_frame_hdr", path, "bare")
    rows = cfi_rows(path)
    addresses = random.Random(1).sample(sorted(rows), 3000)
    answers = resolver.load(work / "bare").each(addresses)

    verdicts = Counter()
    for address, answer in answers.items():
        expected = rows[address]["CFA"]
        if str(answer.rule.cfa).partition("+")[0] == expected.partition("+")[0]:
            verdicts[answer.rule.cfa == expected] += 1
    # Some of glibc's assembly has wrong rules of its own.
    assert verdicts[True] > 300 and verdicts[False] <= 3, verdicts
    check_ranges(resolver, [resolver.at(address) for address in addresses[:400]])


def test_a_coroutine_ends_in_a_root_without_any_debug_file(resolver, libc):
    path, prefix, _ = libc
    code = instructions(path, "--stop-address=0x80000", objdump=f"{prefix}objdump")
    firsts = (
        r"mov +%rbx,%rsp\nmov +\(%rsp\),%rdi",
        r"lea +\(%esp,%ebx,4\),%esp\n.*",
        r"mov\tx0, x19\ncbnz\tx0, \w+ <setcontext@@[^+]*",
    )
    pairs = zip(code, code.values(), list(code.values())[1:], strict=False)
    pattern = re.compile("|".join(firsts))
    (start,) = (address for address, one, two in pairs if pattern.fullmatch(f"{one}\n{two}"))

    resolver.load(path)
    assert resolver.at(start - 1).rule.kind == "root"
    assert resolver.at(start - 1).name in ("", "makecontext")
    check_ranges(resolver, [resolver.at(start - 2), resolver.at(start - 1), resolver.at(start)])


@pytest.mark.parametrize(
    ("cc", "flags"),
    [
        ("gcc", ()),
        ("gcc", ("-fcf-protection", "-Wl,-z,ibtplt")),
        ("gcc", ("-fuse-ld=gold",)),
        ("gcc", ("-fuse-ld=lld",)),
        ("gcc", ("-fuse-ld=lld", "-Wl,-z,force-ibt")),
        ("gcc", ("-fuse-ld=mold",)),
        ("gcc", BITS_32),
        ("gcc", (*BITS_32, "-fno-pie", "-no-pie", "-fuse-ld=lld")),
        ("aarch64-linux-gnu-gcc", ()),
        ("aarch64-linux-gnu-gcc", ("-Wl,-z,force-bti,-z,pac-plt",)),
    ],
    ids=lambda value: value if isinstance(value, str) else " ".join(value),
)
def test_stubs_and_start_up_code_of_a_stripped_program(resolver, work, cc, flags):
    need_x86_64()
    for flag in flags:
        if flag.startswith("-fuse-ld="):
            need_program("ld." + flag.partition("=")[2])
    prefix = cc.removesuffix("gcc")
    whole = work.compile("busy.c", *flags, cc=need_program(cc))
    work.run(f"{prefix}strip", whole, "-o", "stripped")
    code = instructions(whole, objdump=f"{prefix}objdump")
    resolver.load(work / "stripped")

    names = symbols(whole)
    calls = [re.match(r"(?:call|bl)\s+(\w+) ", code[at]) for at in names["main"] if at in code]
    called = {resolver.at(int(call[1], 16)).name for call in calls if call}
    assert {"strtol@plt"} <= called

    for name in ("_init", "_fini", "frame_dummy", "__do_global_dtors_aux"):
        answer = resolver.at(names[name].start)
        assert (answer.function, answer.rule.kind) == (names[name].start, "steps"), name
        assert answer.rule.cfa in ("r7+8", "r4+4", "r31+0")
    assert resolver.at(names["_start"].start).rule.kind == "root"
    check_ranges(resolver, [resolver.at(address) for address in code])


def test_the_stub_of_an_indirect_function_in_a_static_program(resolver, work):
    need_x86_64()
    whole = work.compile("busy.c", "-static")
    stubs = resolver.load(whole).each(instructions(whole, "-j", ".plt"))
    assert {"strlen@plt", "memcpy@plt"} <= {answer.name for answer in stubs.values()}


def test_symbols_without_a_size_and_inside_others(resolver, work):
    need_x86_64()
    path = assemble(
        work,
        """
        .globl _start
        _start: hlt
        bare: .cfi_startproc; nop; nop; ret; .cfi_endproc
        .cfi_startproc; nop; ret; .cfi_endproc
        .type outer, @function
        outer: nop
        label: nop
        .type inner, @function
        inner: nop; .size inner, 1
        ret; .size outer, . - outer
        int3
        last: nop; ret
    """,
    )
    start = symbols(path)["bare"].start
    answers = [resolver.load(path).at(start + i) for i in range(12)]
    assert [answer.name for answer in answers] == (
        ["bare"] * 3 + [""] * 2 + ["outer", "outer", "inner", "outer", "", "last", "last"]
    )
    assert answers[4].function == start + 3
    check_ranges(resolver, answers)


def test_jumps_in_an_expression_name_their_target(resolver, work):
    need_x86_64()
    # DW_CFA_def_cfa_expression: breg7 8; lit1; bra +2; const1u 9; skip +0
    path = assemble(
        work,
        """
        .globl _start
        _start: hlt
        f: .cfi_startproc
        .cfi_escape 0x0f, 11, 0x77, 8, 0x31, 0x28, 2, 0, 0x08, 9, 0x2f, 0, 0
        ret; .cfi_endproc
    """,
    )
    rule = resolver.load(path).at(symbols(path)["f"].start).rule
    assert rule.cfa == ((0x77, 8), (0x31, 0), (0x28, 4), (0x08, 9), (0x2F, 5))


@pytest.mark.parametrize(
    ("cc", "code", "stack_pointer", "pc", "place"),
    [
        ("gcc", "mov $15, %rax; syscall", 7, 16, 168),
        ("aarch64-linux-gnu-gcc", "mov x8, #139; svc #0", 31, 32, 568),
    ],
)
def test_a_signal_restorer_without_a_rule(resolver, work, cc, code, stack_pointer, pc, place):
    need_x86_64()
    text = f".globl _start; _start: ret; .skip 32; nop; restorer: {code}; ret"
    path = assemble(work, text, cc=need_program(cc))
    start = symbols(path)["restorer"].start
    for address in (start - 1, start):
        rule = resolver.load(path).at(address).rule
        assert rule.is_signal
        assert rule.steps[pc] == ((0x70 + stack_pointer, place),)
    assert not resolver.at(start - 2).rule.is_signal


@pytest.mark.parametrize("compression", ["none", "zlib", "zlib-gnu", "zstd"])
def test_debug_frame_in_the_debug_file(resolver, work, compression):
    flags = ("-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    whole = work.compile("split.c", *flags)
    work.run("objcopy", "--only-keep-debug", f"--compress-debug-sections={compression}", whole, "d")
    work.run("strip", whole, "-o", "stripped")
    main = symbols(whole)["main"]
    rows = {at: row["CFA"] for at, row in cfi_rows(whole).items() if at in main}

    answers = resolver.load(work / "stripped", work / "d").each(rows)
    assert len(rows) > 1
    assert {at: (answer.name, answer.rule.cfa) for at, answer in answers.items()} == {
        at: ("main", cfa) for at, cfa in rows.items()
    }
    assert "debug_frame" in tool_output("readelf", "-SW", work / "d")


def test_each_refusal_has_its_code_and_leaves_the_resolver_whole(resolver, work):
    def code_of(*request, **options):
        with pytest.raises(OSError, match=r"\w+ \w+") as refusal:
            resolver.ask(*request, **options)
        return refusal.value.errno

    busy, split = work.compile("busy.c"), work.compile("split.c")
    (work / "text").write_text("#!/bin/sh\n")
    os.mkfifo(work / "fifo")
    query = (protocol.QUERY, bytes(8), 1)

    assert code_of(*query) == errno.ENOENT
    assert code_of(protocol.LOAD, resolver.post(work / "text") + bytes(24)) == errno.ENOEXEC
    assert code_of(protocol.LOAD, resolver.post(work / "fifo") + bytes(24)) == errno.EINVAL
    assert code_of(protocol.LOAD, struct.pack("QQQQ", 99, 0, 0, 0)) == errno.ENOMSG
    stamp = struct.pack("QQQ", 0, busy.stat().st_size, busy.stat().st_mtime_ns - 1)
    assert code_of(protocol.LOAD, resolver.post(busy) + stamp) == errno.ESTALE
    assert code_of(99) == errno.EOPNOTSUPP

    resolver.post(split)  # a letter that nobody asks for
    assert resolver.load(busy).at(symbols(busy)["main"].start).name == "main"
    assert code_of(protocol.ATTACH, resolver.post(split)) == errno.ESTALE
    assert code_of(protocol.REFRESH, bytes(8)) == errno.EINVAL
    assert code_of(protocol.QUERY, bytes(8), 2) == errno.EBADMSG
    busy.write_bytes(split.read_bytes())
    assert code_of(*query) == errno.ESTALE


def test_an_entry_point_with_a_rule_is_a_root_only_in_a_program(resolver, work):
    need_x86_64()
    runnable = assemble(work, ".globl _start; _start: .cfi_startproc; nop; ret; .cfi_endproc")
    library = work.compile(work / "code.s", "-nostdlib", "-shared", "-e_start", output="library")
    for path, kind in ((runnable, "root"), (library, "steps")):
        assert resolver.load(path).at(symbols(path)["_start"].start).rule.kind == kind


@pytest.mark.parametrize("flags", [(), ("-Wl,--eh-frame-hdr", "-fuse-ld=gold")])
def test_rules_of_100000_functions_are_not_kept(resolver, work, flags):
    need_x86_64()
    if "asan" in tool_output("readelf", "-d", program("profd-resolver")):
        pytest.skip("AddressSanitizer keeps freed memory")
    function = ".cfi_startproc; push %rbx; .cfi_adjust_cfa_offset 8; hlt; .cfi_endproc"
    text = f".globl _start; _start: hlt; .rept 100000; {function}; .endr"
    path = assemble(work, text, *flags)
    first = symbols(path)["_start"].start + 2

    answers = resolver.load(path).each(range(first, first + 200000, 10))
    assert {answer.rule.cfa for answer in answers.values()} == {"r7+16"}
    assert status_number(resolver.process.pid, "RssAnon") < 3000
