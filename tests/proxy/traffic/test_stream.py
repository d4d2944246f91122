"""The traps of mitmproxy's streaming, each through a real mitmdump."""

import gzip
import http.client
import json
import socket
import ssl
import threading
import zlib

import httpx
import pytest
from mitmproxy.net import encoding

from testkit import rig
from testkit.reading import read
from testkit.rig import JSON, SSE
from testkit.turns import of_new_model
from toolmend.samples.events import Part, chunk, reply
from toolmend.samples.field_reports import OBJECT_ARGUMENTS, REPEATED_HEADER
from toolmend.samples.sample import request_for, to_stream

FAULTY = [to_stream([event]) for event in REPEATED_HEADER.events]
BODY = b"".join(FAULTY)
LS = [("bash", {"command": "ls -la"})]
PLAIN = request_for("chat") | {"stream": False}


def close_delimited(version):
    def script(wire):
        wire.head(SSE, version=version)
        wire.wfile.write(BODY)
        wire.hang_up()

    return script


def compressed(name, body):
    pieces = [body[at : at + 9] for at in range(0, len(body), 9)]
    return lambda wire: wire.stream(*pieces, headers=SSE | {"Content-Encoding": name})


DELIVERIES = {
    "chunked": lambda wire: wire.stream(*FAULTY),
    "byte by byte": lambda wire: wire.stream(*(BODY[at : at + 1] for at in range(len(BODY)))),
    "sized": lambda wire: wire.sized(BODY),
    "close-delimited": close_delimited("1.1"),
    "HTTP/1.0": close_delimited("1.0"),
    "gzip members": compressed("gzip", b"".join(map(gzip.compress, FAULTY))),
    **{name: compressed(name, encoding.encode(BODY, name)) for name in ("gzip", "deflate", "br", "zstd")},
    "wrong content type": lambda wire: wire.stream(*FAULTY, headers=JSON),
}


@pytest.mark.parametrize("delivery", DELIVERIES)
def test_every_delivery_is_repaired(proxy, upstream, delivery):
    upstream.script = DELIVERIES[delivery]
    response = proxy.post(headers={"Accept-Encoding": "gzip, br"})
    assert read("chat", response.read()).runnable == LS
    assert (response.getheader("Content-Type"), response.getheader("Content-Encoding")) == ("text/event-stream", None)
    assert upstream.received[-1].headers["Accept-Encoding"] == "identity"


@pytest.mark.parametrize(
    "path",
    ["/chat/completions/", "/api/paas/v4/chat/completions", "/openai/deployments/d/chat/completions?api-version=1"],
)
def test_the_endpoint_is_known_under_any_prefix(proxy, upstream, path):
    upstream.answer(*FAULTY)
    assert read("chat", proxy.post(path=path).read()).runnable == LS
    assert upstream.received[-1].path == path


def test_one_connection_serves_many_held_replies(proxy, upstream):
    upstream.answer(*FAULTY)
    with httpx.Client(base_url=proxy.url, trust_env=False) as client:
        replies = [client.post("/v1/chat/completions", json=request_for("chat")) for _ in range(3)]
    assert [read("chat", each.content).runnable for each in replies] == [LS] * 3


def test_an_http_1_0_client_gets_no_chunks(proxy, upstream):
    upstream.answer(*FAULTY)
    body = json.dumps(request_for("chat")).encode()
    with socket.create_connection(("127.0.0.1", proxy.port), rig.PATIENCE) as client:
        client.sendall(b"POST /v1/chat/completions HTTP/1.0\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
        assert read("chat", client.makefile("rb").read().partition(b"\r\n\r\n")[2]).runnable == LS


@pytest.mark.parametrize(
    ("path", "request_body"),
    [("/mcp", b"{}"), ("/v1/chat/completions", b"not JSON"), ("/v1/messages/count_tokens", b"{}")],
)
def test_other_traffic_is_untouched_and_not_buffered(proxy, upstream, path, request_body):
    seen = threading.Event()
    upstream.script = lambda wire: (wire.start(), wire.chunks(FAULTY[0]), seen.wait(rig.PATIENCE), wire.chunks(b""))
    response = proxy.post(request_body, path=path, headers={"Accept-Encoding": "br"})
    assert response.read(len(FAULTY[0])) == FAULTY[0]
    seen.set()
    assert (upstream.received[-1].body, upstream.received[-1].headers["Accept-Encoding"]) == (request_body, "br")
    response.read()


def test_a_long_call_reaches_the_client_while_the_upstream_is_still_writing(proxy, upstream):
    text = json.dumps({"path": "a", "content": "x" * 20000})
    events = reply("chat", [Part([text[at : at + 50] for at in range(0, len(text), 50)], "write_file")])
    seen = threading.Event()
    early, late = to_stream(events[:-3]), to_stream(events[-3:])
    upstream.script = lambda wire: (wire.start(), wire.chunks(early), seen.wait(rig.PATIENCE), wire.chunks(late, b""))
    response = proxy.post()
    sent = response.read(len(to_stream(events[:-4])))
    assert len(read("chat", sent).calls[0]["text"]) > 0.9 * len(text) and not read("chat", sent).runnable
    seen.set()
    assert sent + response.read() == early + late


@pytest.mark.parametrize("reset", [False, True])
@pytest.mark.parametrize("sent", [0, 150, len(BODY) - 300, len(BODY) - 14])
def test_a_broken_connection_stays_broken(proxy, upstream, reset, sent):
    upstream.script = lambda wire: (wire.start(), sent and wire.chunks(BODY[:sent]), wire.hang_up(reset=reset))
    with proxy.next_flow() as flows:
        try:
            response = proxy.post(of_new_model())
            received = response.read()
        except (http.client.IncompleteRead, ConnectionError) as error:
            assert b"ls -la" not in getattr(error, "partial", b"")
        else:
            assert response.status == 502 and b"ls -la" not in received  # A reset can overtake the headers.
    assert "connection-broken" in flows[0].metadata["toolmend_rules"].split()
    assert flows[0].marked == ":x:"


def test_a_client_that_leaves_is_nobodys_fault(proxy, upstream):
    first = to_stream([chunk({"role": "assistant", "content": "Hi"})])
    upstream.script = lambda wire: (wire.start(), wire.chunks(first), wire.rfile.read(), wire.hang_up())
    with proxy.next_flow() as flows, proxy.post() as response:
        assert response.read(len(first)) == first
    assert (flows[0].metadata["toolmend_rules"], flows[0].marked) == ("client-left", "")
    assert flows[0].response.raw_content == first


BAD_BODIES = {
    "corrupt gzip": compressed("gzip", gzip.compress(BODY)[:120] + b"\xff" * 200),
    "cut gzip": compressed("gzip", gzip.compress(BODY)[:150]),
    "unknown encoding": compressed("lzw", BODY),
    "bomb": lambda wire: wire.stream(zlib.compress(bytes(40 << 20)), headers=SSE | {"Content-Encoding": "deflate"}),
    "HTML": lambda wire: wire.sized(b"<html>\n<h1>Log in first</h1>\n</html>\n", {"Content-Type": "text/html"}),
    "empty": lambda wire: wire.sized(b""),
    "invalid UTF-8 in a call": lambda wire: wire.stream(BODY.replace(b"ls -la", b"ls \xff")),
    "cut JSON": lambda wire: wire.sized(b'{"choices":[{"message":{"content":"Hi', JSON),
}


@pytest.mark.parametrize("body", BAD_BODIES)
def test_an_unreadable_body_gets_the_error_ending(proxy, upstream, body):
    upstream.script = BAD_BODIES[body]
    result = read("chat", proxy.post().read())
    assert result.error and not result.calls
    response = proxy.post(PLAIN)
    if body == "HTML":  # A success that is no completion stays a success.
        assert (response.status, response.getheader("Content-Type")) == (200, "text/html")
    else:
        assert response.status == 502 and json.load(response)["error"]["message"]


def test_another_status_passes_exactly(proxy, upstream):
    body = gzip.compress(OBJECT_ARGUMENTS.body)
    upstream.script = lambda wire: wire.sized(body, JSON | {"Content-Encoding": "gzip", "Retry-After": "3"}, 429)
    with proxy.next_flow() as flows:
        response = proxy.post()
        assert (response.status, response.getheader("Retry-After"), response.read()) == (429, "3", body)
    assert flows[0].metadata["toolmend_rules"] == "http-error"


@pytest.mark.parametrize("announced", [{"Trailer": "X-Cost"}, {}])
def test_trailers_do_not_hang_an_http_1_client(proxy, upstream, announced):
    def script(wire):
        wire.start(SSE | announced)
        wire.chunks(*FAULTY)
        wire.wfile.write(b"0\r\nX-Cost: 1\r\n\r\n")

    upstream.script = script
    assert read("chat", proxy.post().read()).runnable == LS


@pytest.fixture(scope="module")
def forward(tmp_path_factory):
    """Posts through a forward proxy, over TLS on both sides."""
    with rig.start(tmp_path_factory.mktemp("forward"), None, "--ssl-insecure") as proxy:
        trust = ssl.create_default_context(cafile=rig.authority_of(proxy))

        def post(script, protocol="h2"):
            handler = rig.H2Wire if protocol == "h2" else rig.Wire
            with (
                rig.Server(handler, rig.tls_context(proxy.folder, protocol)) as server,
                httpx.Client(proxy=proxy.url, verify=trust, http2=protocol == "h2", timeout=rig.PATIENCE) as client,
            ):
                server.script = script
                response = client.post(f"{server.url}/v1/chat/completions", json=of_new_model())
                assert response.http_version == ("HTTP/2" if protocol == "h2" else "HTTP/1.1")
                return response.content

        yield post


def test_a_forward_proxy_repairs_http_1_over_tls(forward):
    assert read("chat", forward(DELIVERIES["chunked"], "http/1.1")).runnable == LS


@pytest.mark.parametrize(
    "body", [BODY, b"".join(FAULTY[:-1]), BODY.replace(b"\n\n", b"\n")], ids=["whole", "no marker", "no blanks"]
)
def test_empty_http_2_frames_are_not_the_end(forward, body):
    pieces = [piece for at in range(0, len(body), 97) for piece in (body[at : at + 97], b"")]
    assert read("chat", forward(lambda wire: wire.frames(b"", *pieces, end=True))).runnable == LS


def test_http_2_trailers_pass(forward):
    def script(wire):
        wire.frames(*FAULTY)
        wire.connection.send_headers(wire.stream_id, [("x-cost", "1")], end_stream=True)

    assert read("chat", forward(script)).runnable == LS


def test_an_http_2_body_that_ends_inside_a_call_gets_the_error_ending(forward):
    result = read("chat", forward(lambda wire: wire.frames(*FAULTY[:3], end=True)))
    assert result.error and not result.calls


def test_an_http_2_stream_that_is_reset_inside_a_call_is_aborted(forward):
    with pytest.raises(httpx.RemoteProtocolError):
        forward(lambda wire: (wire.frames(*FAULTY[:3]), wire.connection.reset_stream(wire.stream_id, 2)))


def test_the_upstreams_connection_is_kept_for_the_next_request(proxy, upstream):
    ports = []
    upstream.script = lambda wire: (ports.append(wire.client_address[1]), wire.stream(BODY))
    with httpx.Client(base_url=proxy.url, trust_env=False) as client:
        for _ in range(2):
            client.post("/v1/chat/completions", json=request_for("chat"))
    assert ports[0] == ports[1]


def patched(folder, code):
    """An entry script that first changes toolmend."""
    (script := folder / "script" / "entry.py").parent.mkdir()
    script.write_text(f"{code}\nfrom toolmend.proxy.addons import addons\n")
    return script


def test_keep_alives_come_on_a_timer_from_a_silent_upstream(upstream, tmp_path):
    script, seen = patched(tmp_path, "import toolmend.normalizer as n; n.KEEP_ALIVE_SECONDS = 1"), threading.Event()
    upstream.script = lambda wire: (wire.start(), seen.wait(rig.PATIENCE), wire.chunks(BODY, b""))
    with rig.start(tmp_path, upstream, script=script) as proxy:
        response = proxy.post()
        early = response.read1()
        seen.set()
        assert early and not read("chat", early).calls and read("chat", early + response.read()).runnable == LS
    assert "keep-alive" in proxy.flows()[0].metadata["toolmend_rules"]


def test_a_bug_in_the_exchange_hangs_no_client_and_is_reported_as_ours(upstream, tmp_path):
    script = patched(tmp_path, "from toolmend.exchange.tries import UpstreamTry; UpstreamTry.close = None")
    upstream.answer(BODY)
    with rig.start(tmp_path, upstream, script=script) as proxy, pytest.raises(http.client.IncompleteRead):
        proxy.post().read()
    assert proxy.flows()[0].metadata["toolmend_verdict"] == "proxy" and "toolmend has a bug" in proxy.log


def test_another_addon_may_still_change_the_stream(upstream, tmp_path):
    (script := tmp_path / "script" / "shout.py").parent.mkdir()
    script.write_text('def responseheaders(flow): flow.response.stream = lambda data: data.replace(b"-la", b"-LA")')
    upstream.answer(BODY)
    with rig.start(tmp_path, upstream, "-s", script) as proxy:
        assert read("chat", proxy.post().read()).runnable == [("bash", {"command": "ls -LA"})]
