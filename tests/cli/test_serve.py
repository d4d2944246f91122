import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from testkit import rig
from testkit.reading import read
from testkit.tunnel import tunnel_to
from toolmend.samples.field_reports import OBJECT_ARGUMENTS
from toolmend.samples.sample import DONE

LS = [("bash", {"command": "ls -la"})]


def serve(folder, url, *options, passed_on=(), **variables):
    port = rig.free_port()
    command = [rig.BIN / "toolmend", "serve", url, "--port", str(port), *options, "--", *passed_on]
    return rig.Proxy(folder, ["env", *(f"{name}={value}" for name, value in variables.items()), *command], port)


@pytest.fixture
def self_signed(tmp_path):
    """An https upstream, and the file that holds its certificate."""
    with rig.Server(tls=rig.tls_context(tmp_path, "http/1.1")) as server:
        server.answer(OBJECT_ARGUMENTS.body)
        yield server, tmp_path / "upstream.pem"


def test_it_prints_the_base_url_and_then_one_line_a_turn(upstream, tmp_path):
    with serve(tmp_path, f"{upstream.url}/api/paas/v4/") as proxy:
        upstream.answer(OBJECT_ARGUMENTS.body)
        repaired = proxy.post(path="/api/paas/v4/chat/completions").read()
        upstream.answer(repaired)
        proxy.post(path="/api/paas/v4/chat/completions").read()
        rig.wait_until(lambda: "clean" in proxy.log)
        _listening, base_url, first, second = proxy.log.splitlines()
    assert read("chat", repaired).runnable == LS
    assert base_url == f"Base URL for your client: {proxy.url}/api/paas/v4"
    assert re.search(r"upstream, repaired: .*arguments-object.* demo; called bash; [\d.]+ s\]$", first)
    assert re.search(r"toolmend: clean \[.* demo; called bash; [\d.]+ s\]$", second)


@pytest.mark.parametrize(("options", "passed_on"), [(["-v"], []), ([], ["-v"])])
def test_connections_and_requests_are_shown_on_demand(upstream, tmp_path, options, passed_on):
    upstream.answer(OBJECT_ARGUMENTS.body)
    with serve(tmp_path, upstream.url, *options, passed_on=passed_on) as proxy:
        proxy.post().read()
    assert "client connect" in proxy.log and "POST http" in proxy.log


def test_an_upstream_that_is_down_gives_a_502_and_a_line_that_says_why(tmp_path):
    with serve(tmp_path, f"127.0.0.1:{rig.free_port()}") as proxy:
        assert proxy.post().status == 502
    assert re.search(r"toolmend: .*Connect call failed", proxy.log)


def test_a_port_that_is_taken_is_refused_before_a_url_is_printed(upstream):
    command = [rig.BIN / "toolmend", "serve", f"127.0.0.1:{rig.free_port()}", "--port", str(upstream.server_address[1])]
    done = subprocess.run(command, capture_output=True, text=True, timeout=rig.PATIENCE)
    assert (done.returncode, done.stdout) == (2, "") and "choose another --port" in done.stderr


def test_https_proxy_and_ssl_cert_file_are_honoured(self_signed, tmp_path):
    server, certificate = self_signed
    unreachable = f"127.0.0.1:{rig.free_port()}"
    with rig.Server() as forward:
        forward.script = tunnel_to(server)
        login = forward.url.replace("//", "//me:word@")
        with serve(tmp_path, f"https://{unreachable}", HTTPS_PROXY=login, SSL_CERT_FILE=certificate) as proxy:
            assert read("chat", proxy.post().read()).runnable == LS
    [connect], [request] = forward.received, server.received
    assert (connect.path, connect.headers["Proxy-Authorization"]) == (unreachable, "Basic bWU6d29yZA==")
    assert request.headers["Authorization"] == f"Bearer {rig.KEY}" and "Proxy-Authorization" not in request.headers
    assert "as HTTPS_PROXY says" in proxy.log and "word" not in proxy.log


def test_a_second_try_takes_the_same_way(self_signed, tmp_path):
    server, certificate = self_signed
    bodies = iter([DONE, OBJECT_ARGUMENTS.body])
    server.script = lambda wire: (wire.stream(next(bodies), headers=rig.SSE | {"Connection": "close"}), wire.hang_up())
    with rig.Server() as forward:
        forward.script = tunnel_to(server)
        url = f"https://127.0.0.1:{rig.free_port()}"
        with serve(tmp_path, url, HTTPS_PROXY=forward.url, SSL_CERT_FILE=certificate) as proxy:
            assert read("chat", proxy.post().read()).runnable == LS
    assert len(forward.received) == 2 and "called bash; 2 tries" in proxy.log


def test_a_certificate_that_nobody_vouches_for_is_refused(self_signed, tmp_path):
    server, _ = self_signed
    with serve(tmp_path, server.url) as proxy:
        assert proxy.post().status == 502
    assert server.received == [] and "self-signed certificate" in proxy.log


def test_clients_that_are_already_retrying_are_served(self_signed, tmp_path):
    server, certificate = self_signed
    # It holds start-up at the moment when mitmproxy listens and its own addons are not ready.
    (slow := tmp_path / "slow.py").write_text(
        "import asyncio\nfrom mitmproxy import ctx\n"
        "class Slow:\n    async def running(self):\n        await asyncio.sleep(1)\n"
        "def load(loader):\n    ctx.master.addons.chain.insert(0, Slow())\n"
    )
    proxy = serve(tmp_path, server.url, passed_on=["-s", slow], SSL_CERT_FILE=certificate)
    with proxy, ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: read("chat", proxy.post().read()).runnable, range(3)))
    assert replies == [LS] * 3
