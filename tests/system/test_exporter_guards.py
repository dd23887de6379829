# SPDX-License-Identifier: Apache-2.0
"""Whom profd-exporter answers, what it refuses, and its limits. None of this needs a profd."""

import base64
import os
import re
import select
import socket
import ssl
import subprocess
from contextlib import ExitStack

import pytest
from support.exporter import Exporter, receive, store
from support.needs import need_program, need_root
from support.paths import SOURCE, program
from support.processes import children, count_descriptors, stat_fields, wait_until
from support.profiles import Profile, shop
from support.workspace import TIMEOUT

ROUTES = ["/", "/metrics", "/snapshot", "/debug/pprof/profile", "/healthz", "/page/stacks"]
TOKEN = "s3cret-t0ken"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def refusal(profctl, *options, status, wrapper=()):
    command = [*wrapper, program("profd-exporter"), *options]
    where = {"env": profctl.env, "cwd": profctl.home, "timeout": TIMEOUT}
    done = subprocess.run(command, capture_output=True, text=True, check=False, **where)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def secured(profctl):
    """The options for TLS and a token. The token's file is as an editor on Windows saves it."""
    (profctl.home / "token").write_text(f"\ufeff{TOKEN} \r\n")
    command = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 2"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "cert"]
    subprocess.run(
        [need_program("openssl"), *command.split(), *files],
        cwd=profctl.home,
        check=True,
        capture_output=True,
    )
    return ["--tls-cert", "cert", "--tls-key", "key", "--token-file", "token"]


@pytest.fixture
def mute_profd(profctl):
    """A socket that never answers, so that a query stays running."""
    profctl.runtime_dir.mkdir()
    with socket.socket(socket.AF_UNIX) as control:
        control.bind(str(profctl.socket))
        control.listen(64)
        yield


def test_the_token_and_tls(profctl, secured):
    store(profctl, shop().encode(), "shop")
    with Exporter(profctl, *secured) as exporter:
        assert exporter.url.startswith("https://")
        with exporter.send_raw(b"GET /metrics HTTP/1.0\r\n\r\n") as plain:
            assert b"profd_up" not in read_to_the_end(plain)

        exporter.tls = ssl.create_default_context(cafile=profctl.home / "cert")
        for path in (*ROUTES, "/nothing"):
            for wrong in ("", "Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", TOKEN):
                reply = exporter.get(path, headers={"Authorization": wrong} if wrong else {})
                assert reply.status == 401, (path, wrong)
        assert reply.headers.get_all("WWW-Authenticate")[0].startswith("Bearer")

        password = {"Authorization": "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()}
        for headers in (BEARER, password):
            assert "profd_up 0" in exporter.get("/metrics", headers=headers).text
            snapshot = exporter.get("/snapshot?session=shop", headers=headers).json()
            assert snapshot["events"][0]["samples"] == 100
        assert TOKEN not in exporter.log()


def test_the_host_header(profctl):
    with Exporter(profctl, "--allow-host", "Proxy.example") as exporter:
        for host in (
            "localhost",
            "LOCALHOST.:80",
            "127.0.0.1:1",
            "[::1]:7360",
            "proxy.example:443",
        ):
            assert exporter.get("/metrics", headers={"Host": host}).status == 200, host
        for host in ("rebound.example", "localhost.example", "127.0.0.1.example:7360"):
            for path in ROUTES:
                assert exporter.get(path, headers={"Host": host}).status == 403, (host, path)
        for named, header, status in (("localhost", "a.example", 200), ("a.example", "[::1]", 403)):
            reply = exporter.get(f"http://{named}:80/metrics", headers={"Host": header})
            assert reply.status == status, named


def test_other_addresses_need_tls_and_a_token(profctl, secured):
    """They are tried in a network namespace of the test's own, which reaches nothing."""
    need_root()
    alone = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    need_program("ip")
    for address in ("0.0.0.0:7360", ":7360"):
        for options in ([], secured[:4], secured[4:]):
            said = refusal(profctl, "--listen", address, *options, status=2, wrapper=alone)
            assert "--insecure" in said

    for options, url in (
        (secured, "https://0.0.0.0:7360"),
        (["--insecure"], "http://0.0.0.0:7360"),
    ):
        with Exporter(profctl, "--listen", "0.0.0.0:7360", *options, wrapper=alone) as exporter:
            assert exporter.url == url

    by_default = Exporter(profctl, wrapper=alone)
    del by_default.command[-2:]
    with by_default:
        assert by_default.url == "http://127.0.0.1:7360"


def test_what_keeps_it_from_starting(profctl, secured):
    (profctl.home / "empty").write_text("\n")
    (profctl.home / "words").write_text("two words\n")
    with Exporter(profctl) as first:
        for options, status, cause in (
            (f"--listen 127.0.0.1:{first.port}", 1, "Address already in use"),
            ("--listen 127.0.0.1:99999", 2, "not HOST:PORT"),
            ("--listen http://localhost:1", 2, "not HOST:PORT"),
            ("--max-serie=x", 2, "'x'"),
            ("--tokenfile x", 2, "did you mean --token-file?"),
            ("--tls-key key", 2, "both"),
            ("--token-file absent", 1, "cannot read absent"),
            ("--token-file empty", 1, "empty is empty"),
            ("--token-file words", 1, "one word"),
            ("--tls-cert key --tls-key cert", 1, "cannot use the certificate key"),
        ):
            assert cause in refusal(profctl, "-l", "127.0.0.1:0", *options.split(), status=status)


def test_every_option_is_in_the_manual(profctl):
    manual = (SOURCE / "docs/profd-exporter.8.scd").read_text()
    subprocess.run(
        [need_program("scdoc")], input=manual, text=True, check=True, capture_output=True
    )
    options = re.findall(r"^  (?:-\w, |    )(--[a-z-]+)", refusal(profctl, "-h", status=0), re.M)
    assert len(options) > 10
    assert [each for each in options if f"*{each}*" not in manual] == []


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX], ids=["tcp", "unix"])
def test_socket_activation(profctl, family):
    address = ("127.0.0.1", 0) if family == socket.AF_INET else str(profctl.home / "http")
    with socket.create_server(address, family=family) as listener, socket.socket(family) as early:
        early.connect(listener.getsockname())
        early.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        script = f'export LISTEN_PID=$$ LISTEN_FDS=1; exec "$@" 3<&{listener.fileno()}'
        wrapper = ["bash", "-c", script, "bash"]
        with Exporter(profctl, wrapper=wrapper, pass_fds=[listener.fileno()]):
            assert b"profd_up 0" in read_to_the_end(early)


def test_bad_requests_get_their_cause(profctl):
    store(profctl, shop().encode())
    with Exporter(profctl, "--max-seconds", 20) as exporter:
        for target, status, cause in (
            ("/snapshot?sinse=5m", 400, "did you mean 'since'?"),
            ("/snapshot?since=soon", 400, "since: 'soon'"),
            ("/snapshot?since=1m&until=2m", 400, "after it ends"),
            ("/snapshot?since=@1&event=cpu-clok", 400, "did you mean 'cpu-clock'?"),
            ("/snapshot?pid=%1b%ff", 400, r"\x1b\xff"),
            ("/snapshot?comm=100%", 400, "%25"),
            ("/snapshot?session=../x", 400, "session: "),
            ("/snapshot?seconds=1", 400, "no parameter 'seconds'"),
            ("/snapshot?zzz=1", 400, "no parameter 'zzz'\n"),
            ("/snapshot?session=defualt", 404, "did you mean 'default'?"),
            ("/?input=made.profd", 400, "files are not read"),
            ("/debug/pprof/profile?seconds=21", 400, "the most is 20"),
            ("/debug/pprof/profile?seconds=0", 400, "no time at all"),
            ("/debug/pprof/profile?seconds=-1", 400, "seconds: '-1'"),
            ("/debug/pprof/profile?seconds=1&since=5m", 400, "either"),
            ("/debug/pprof/heap", 404, "/debug/pprof/profile"),
            ("/healthz?x", 400, "takes no parameters"),
            ("/snapshot?comm=" + 9000 * "x", 414, "8192 bytes"),
        ):
            reply = exporter.get(target)
            assert (reply.status, cause in reply.text) == (status, True), (target, reply.text)
            assert reply.headers["Content-Type"] == "text/plain; charset=utf-8"

        assert exporter.get("/metrics", method="POST").status == 405
        assert exporter.get("/metrics", headers={"Content-Length": str(2**40)}).status == 413
        with exporter.send_raw(b"GET / HTTP/1.1\r\nX: " + 32700 * b"x" + 100 * b"y") as large:
            assert read_to_the_end(large)[:12] in (b"HTTP/1.1 431", b"")
        with exporter.send_raw(b"\x00\xff\r\n\r\n"):
            assert exporter.get("/metrics").status == 200


def read_to_the_end(connection):
    data = b""
    try:
        while more := connection.recv(1 << 16):
            data += more
    except ConnectionResetError:
        pass
    return data


def test_slow_clients_keep_nobody_out(profctl):
    wordy = Profile()
    for i in range(2000):
        wordy.sample([f"{i:04000}"])
    store(profctl, wordy.encode(), "wordy")

    with Exporter(profctl, "--max-connections", 16) as exporter, ExitStack() as stack:
        # The first query brings a timer, which stays.
        n_descriptors = count_descriptors(exporter.pid) + 1
        for _ in range(4):
            never_reads = exporter.send_raw(b"GET /?session=wordy HTTP/1.0\r\n\r\n")
            assert select.select([stack.enter_context(never_reads)], [], [], TIMEOUT)[0]
            assert exporter.get("/metrics").status == 200

        for i in range(300):
            stack.enter_context(exporter.send_raw(b"GET /metrics HTTP/1.1\r\nHo"[: i % 26]))
            if i % 10 == 0:
                assert exporter.get("/metrics").status == 200
        assert exporter.metrics()["profd_exporter_connections_dropped_total"] >= 304 - 16
        assert count_descriptors(exporter.pid) <= n_descriptors + 2 * 16
        assert len(read_to_the_end(never_reads)) < 8_000_000
        assert len(exporter.get("/?session=wordy").body) > 8_000_000

        stack.close()
        wait_until(lambda: count_descriptors(exporter.pid) <= n_descriptors, "all to be closed")


def test_queries_take_turns_and_end_with_their_clients(profctl, mute_profd):
    with Exporter(profctl, "--max-connections", 16) as exporter, ExitStack() as stack:

        def ask(target):
            connection = exporter.send(target)
            stack.callback(connection.close)
            return connection

        def running(n):
            wait_until(lambda: len(children(exporter.pid)) == n, f"{n} queries")
            return children(exporter.pid)

        first, _ = ask("/snapshot"), ask("/snapshot")
        workers = running(2)
        niceness = max(10, os.nice(0))
        wait_until(lambda: int(stat_fields(workers[0])[16]) == niceness, "a lower priority")
        ask("/snapshot")
        assert exporter.get("/metrics").status == 200
        assert children(exporter.pid) == workers

        scrape = ask("/debug/pprof/profile?seconds=0.01")
        running(3)
        refused = exporter.get("/snapshot")
        assert (refused.status, refused.headers["Retry-After"]) == (503, "5")
        assert exporter.metrics()["profd_exporter_queries_refused_total"] == 1

        scrape.close()
        running(2)
        first.close()
        wait_until(lambda: len(set(children(exporter.pid)) - set(workers)) == 1, "the next's turn")
        running(2)


def test_it_stops_cleanly_while_a_query_runs(profctl, mute_profd):
    """libmicrohttpd aborts if it is stopped with a suspended connection."""
    with ExitStack() as stack:
        with Exporter(profctl) as exporter:
            stack.callback(exporter.send("/snapshot").close)
            (query,) = wait_until(lambda: children(exporter.pid), "the query")
        assert not os.path.exists(f"/proc/{query}")


def test_a_query_that_takes_too_long_or_dies(profctl, mute_profd):
    with Exporter(profctl, "--query-timeout", "300ms") as exporter:
        reply = exporter.get("/snapshot")
        assert (reply.status, "--query-timeout" in reply.text) == (504, True)
        assert children(exporter.pid) == []

    with Exporter(profctl) as exporter:
        asked = exporter.send("/snapshot")
        os.kill(wait_until(lambda: children(exporter.pid), "the query")[0], 9)
        reply = receive(asked)
        assert (reply.status, reply.text) == (500, "the query was ended by SIGKILL\n")

        # It also stops cleanly under a query that is still running.
        asked = exporter.send("/snapshot")
        (worker,) = wait_until(lambda: children(exporter.pid), "the query")
    asked.close()
    assert not os.path.exists(f"/proc/{worker}")


def test_a_query_that_needs_too_much_memory(profctl):
    if b"__asan_init" in program("profd-exporter").read_bytes():
        pytest.skip("AddressSanitizer does not survive a limit on memory")
    store(profctl, subprocess.check_output([program("many_stacks_tool")]), "many")
    with Exporter(profctl, "--query-memory", "16M") as exporter:
        reply = exporter.get("/?session=many")
        assert (reply.status, "more than 16 MiB" in reply.text) == (422, True)
