"""Later tries through a real mitmdump: in each mode, on HTTP/1.1 and HTTP/2, and when either side goes wrong."""

import gzip
import http.client
import json
import ssl
import threading

import httpx
import pytest

from testkit import rig, turns
from testkit.reading import read
from testkit.rig import JSON, in_turn
from testkit.turns import CALL, LS, valid
from toolmend.proxy.saving import labels, saved
from toolmend.report.record import Fate, Progress
from toolmend.report.report import build

EMPTY, GOOD = valid("chat").body, valid("chat", CALL).body
CUT = turns.FAILURES["body ends"]("chat").body
REFUSAL = b'{"error":{"message":"Unrecognized request argument supplied: store"}}'
PATH = "/v1/chat/completions"


def new_request():
    return turns.of_new_model() | {"store": False}


def streaming(body):
    return lambda wire: wire.stream(body)


def closing(wire):
    wire.head(rig.SSE | {"Connection": "close"})
    wire.wfile.write(EMPTY)
    wire.hang_up()


FIRST_TRIES = {
    "kept alive": streaming(EMPTY),
    "closed": closing,
    "closed with no warning": lambda wire: (wire.stream(EMPTY), wire.rfile.read(1), wire.hang_up()),
    "broken": lambda wire: (wire.start(), wire.chunks(CUT), wire.hang_up()),
    "left open": lambda wire: (wire.start(), wire.chunks(EMPTY), wire.rfile.read()),
    "parser error": lambda wire: wire.sized(turns.PARSER_ERROR, JSON, 500),
    "refused": lambda wire: wire.sized(gzip.compress(REFUSAL), JSON | {"Content-Encoding": "gzip"}, 400),
}


@pytest.mark.parametrize("first", FIRST_TRIES)
def test_a_second_try_is_one_flow_with_both_on_record(proxy, upstream, first):
    upstream.script, request = in_turn(FIRST_TRIES[first], streaming(GOOD)), new_request()
    with proxy.next_flow() as flows:
        response = proxy.post(request, headers={"Idempotency-Key": "once"})
        assert (response.status, read("chat", response.read()).runnable) == (200, LS)
    headers = [each.headers for each in upstream.received[-2:]]
    assert [(each["Authorization"], each["Idempotency-Key"]) for each in headers] == [
        (f"Bearer {rig.KEY}", key) for key in ("once", None)
    ]
    record = saved.load(flows[0])
    fates = [Fate.REFUSED, Fate.SENT] if first == "refused" else [Fate.SENT, Fate.CONTINUED]
    assert [each.fate for each in record.tries] == fates and record.tries[1].reply == GOOD
    assert json.loads(flows[0].request.content) == request and labels.read(flows[0]).called == ["bash"]
    assert (record.tries[1].request or record.request_body) == upstream.received[-1].body
    assert build(record).headline == ("request, repaired" if first == "refused" else "upstream, repaired")


@pytest.mark.parametrize("status", [204, 302, 401, 429, 500])
def test_another_status_on_the_second_try_leaves_the_first_reply(proxy, upstream, status):
    upstream.script = in_turn(streaming(EMPTY), lambda wire: wire.sized(b"", JSON, status))
    response = proxy.post(new_request())
    assert (response.status, response.read()) == (200, EMPTY)


def test_a_failed_connect_ends_only_its_own_try(tmp_path):
    with rig.Server() as server, rig.start(tmp_path, server, "--set", "connection_strategy=lazy") as proxy:
        server.script = lambda wire: (server.shutdown(), server.socket.close(), closing(wire))
        with httpx.Client(base_url=proxy.url, trust_env=False, timeout=rig.PATIENCE) as client:
            assert client.post(PATH, json=new_request()).content == EMPTY
            down = client.post(PATH, json=new_request())
            assert down.status_code == 502 and "Connect call failed" in down.json()["error"]["message"]
            with rig.Server(port=server.server_address[1]) as again:
                again.answer(GOOD)
                assert client.post(PATH, json=new_request()).content == GOOD
    assert len({flow.client_conn.id for flow in proxy.flows()[1:]}) == 1


@pytest.mark.parametrize("has_head", [False, True])
def test_a_client_that_leaves_stops_the_second_try(proxy, upstream, has_head):
    asked, stopped = threading.Event(), threading.Event()
    upstream.script = in_turn(
        streaming(EMPTY), lambda wire: (has_head and wire.start(), asked.set(), wire.rfile.read(), stopped.set())
    )
    with proxy.next_flow() as flows, proxy.post(new_request()):
        assert asked.wait(rig.PATIENCE)
    assert stopped.wait(rig.PATIENCE) and saved.load(flows[0]).progress is Progress.ABANDONED


def test_toolmends_last_error_says_that_it_is_final(proxy, upstream):
    upstream.answer(turns.FAILURES["cut"]("chat").body)
    request, asked = new_request() | {"stream": False}, len(upstream.received)
    responses = [proxy.post(request) for _ in range(2)]
    assert [(each.status, each.getheader("x-should-retry")) for each in responses] == [(502, None), (502, "false")]
    assert len(upstream.received) == asked + 3


def test_a_signed_request_is_never_changed(proxy, upstream):
    upstream.script, asked = FIRST_TRIES["refused"], len(upstream.received)
    signed = {"Authorization": "AWS4-HMAC-SHA256 Credential=a, Signature=b", "Accept-Encoding": "gzip"}
    assert gzip.decompress(proxy.post(new_request(), headers=signed).read()) == REFUSAL
    assert [each.headers["Accept-Encoding"] for each in upstream.received[asked:]] == ["gzip"]


def test_client_replay_asks_again_too(upstream, tmp_path):
    upstream.answer(GOOD)
    with rig.start(tmp_path, upstream) as proxy:
        proxy.post().read()
    upstream.script = in_turn(streaming(EMPTY), streaming(GOOD))
    assert rig.run_once(tmp_path, "-C", proxy.flow_file, "-w", tmp_path / "again").returncode == 0
    assert read("chat", rig.read_flows(tmp_path / "again")[0].response.content).runnable == LS


def test_both_tries_go_through_mitmproxys_upstream_proxy(upstream, tmp_path):
    upstream.script, port = in_turn(streaming(EMPTY), streaming(GOOD)), rig.free_port()
    command = [rig.BIN / "mitmdump", "-s", "addon", "--mode", f"upstream:{upstream.url}@127.0.0.1:{port}"]
    with rig.Proxy(tmp_path, command, port) as proxy:
        assert read("chat", proxy.post(path=upstream.url + PATH).read()).runnable == LS
    assert [each.path for each in upstream.received[-2:]] == [upstream.url + PATH] * 2


@pytest.fixture(scope="module")
def forward(tmp_path_factory):
    with rig.start(tmp_path_factory.mktemp("forward"), None, "--ssl-insecure") as proxy:
        yield proxy
    assert "has crashed" not in proxy.log


def client_of(proxy, *, http2=True):
    trust = ssl.create_default_context(cafile=rig.authority_of(proxy))
    return httpx.Client(proxy=proxy.url, verify=trust, http2=http2, timeout=rig.PATIENCE)


def test_over_tls_on_http_1(forward):
    with rig.Server(tls=rig.tls_context(forward.folder, "http/1.1")) as server, client_of(forward) as client:
        server.script = in_turn(streaming(EMPTY), streaming(GOOD))
        assert read("chat", client.post(server.url + PATH, json=new_request()).content).runnable == LS


H2_FIRST_TRIES = {
    "ended": lambda wire: wire.frames(EMPTY, end=True),
    "left open": lambda wire: wire.frames(EMPTY),
    "reset": lambda wire: (wire.frames(CUT), wire.connection.reset_stream(wire.stream_id, 2)),
    "refused": lambda wire: wire.frames(REFUSAL, end=True, status=400),
}


@pytest.mark.parametrize("first", H2_FIRST_TRIES)
def test_on_http_2(forward, first):
    with rig.Server(rig.H2Wire, rig.tls_context(forward.folder, "h2")) as server, client_of(forward) as client:
        server.script = in_turn(*[H2_FIRST_TRIES[first], lambda wire: wire.frames(GOOD, end=True)] * 2)
        for _ in range(2):
            response = client.post(server.url + PATH, json=new_request())
            assert (response.http_version, read("chat", response.content).runnable) == ("HTTP/2", LS)


def test_an_http_2_client_that_cancels_stops_the_second_try_and_keeps_its_connection(forward):
    asked = threading.Event()
    with rig.Server(rig.H2Wire, rig.tls_context(forward.folder, "h2")) as server, client_of(forward) as client:
        server.script = in_turn(H2_FIRST_TRIES["ended"], lambda _: asked.set())
        with client.stream("POST", server.url + PATH, json=new_request()) as response:
            assert asked.wait(rig.PATIENCE)
            cancel_first_stream = b"\0\0\4\3\0" + (1).to_bytes(4) + (8).to_bytes(4)  # httpx sends none by itself.
            response.extensions["network_stream"].write(cancel_first_stream)
            assert rig.wait_until(lambda: server.resets) == [3]
        server.script = lambda wire: wire.frames(GOOD, end=True)
        assert client.post(server.url + PATH, json=new_request()).content == GOOD


@pytest.mark.parametrize("protocol", turns.SSE_PROTOCOLS)
def test_a_live_call_that_fails_breaks_the_connection_and_is_the_upstreams_fault(proxy, upstream, protocol):
    request = turns.of_new_model(protocol)
    upstream.answer(turns.at_limit(protocol, turns.LIVE_CUT_CALL).body)
    with proxy.next_flow() as flows, pytest.raises(http.client.IncompleteRead):
        proxy.post(request, protocol).read()
    upstream.answer(valid(protocol, CALL).body)
    with proxy.next_flow() as again:
        assert read(protocol, proxy.post(request, protocol).read()).runnable == LS
    assert b"token limit" in upstream.received[-1].body
    assert [build(saved.load(flow)).headline for flow in (*flows, *again)] == ["upstream, not repaired", "clean"]


def test_an_http_2_client_of_a_reverse_proxy_to_http_1(upstream, tmp_path):
    upstream.script = in_turn(streaming(EMPTY), streaming(GOOD))
    with rig.start(tmp_path, upstream, "--set", "connection_strategy=lazy") as proxy:
        trust = ssl.create_default_context(cafile=rig.authority_of(proxy))
        trust.set_alpn_protocols(["h2"])
        trust.set_alpn_protocols = lambda _: None  # httpx would offer HTTP/1.1 first, and mitmproxy would take it.
        with httpx.Client(verify=trust, http2=True, trust_env=False, timeout=rig.PATIENCE) as client:
            response = client.post(proxy.url.replace("http:", "https:") + PATH, json=new_request())
    assert (response.http_version, read("chat", response.content).runnable) == ("HTTP/2", LS)
