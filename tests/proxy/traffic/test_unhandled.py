import json
import socket

import pytest

from testkit import rig

NONCE = "dGhlIHNhbXBsZSBub25jZQ=="
UPGRADE = (
    f"Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {NONCE}".encode()
)
TEXT_FRAME = b"\x81\x02Hi"


def accept(wire):
    wire.head({"Connection": "Upgrade", "Upgrade": "websocket"}, 101)
    wire.wfile.write(TEXT_FRAME)
    wire.rfile.read()


def upgrade(proxy, path):
    """The status, and the first bytes after the head."""
    with socket.create_connection(("127.0.0.1", proxy.port), rig.PATIENCE) as client, client.makefile("rb") as file:
        client.sendall(b"GET %b HTTP/1.1\r\nHost: proxy\r\n%b\r\n\r\n" % (path, UPGRADE))
        status, *_ = iter(file.readline, b"\r\n")
        return int(status.split()[1]), file.read(len(TEXT_FRAME))


def test_a_websocket_to_a_responses_endpoint_gets_426_and_others_pass(proxy, upstream):
    upstream.script, asked = accept, len(upstream.received)
    assert upgrade(proxy, b"/v1/responses") == (426, b'{"er') and len(upstream.received) == asked
    assert upgrade(proxy, b"/v1/realtime") == (101, TEXT_FRAME)
    assert upstream.received[-1].headers["Sec-WebSocket-Key"] == NONCE


@pytest.mark.parametrize("option", ["toolmend_websockets=pass", "toolmend_mode=observe"])
def test_an_option_lets_it_pass(upstream, tmp_path, option):
    upstream.script = accept
    with rig.start(tmp_path, upstream, "--set", option) as proxy:
        assert upgrade(proxy, b"/v1/responses") == (101, TEXT_FRAME)


@pytest.mark.parametrize(
    ("owner", "path"),
    [("Gemini's", "/v1beta/models/g:streamGenerateContent?alt=sse"), ("Bedrock's", "/model/a.b-v1%3A0/converse")],
)
def test_a_protocol_that_cannot_be_repaired_is_named_once(proxy, upstream, owner, path):
    upstream.script = lambda wire: wire.sized(b"{}", rig.JSON)
    assert [json.load(proxy.post({"contents": []}, path=path)) for _ in range(2)] == [{}, {}]
    assert proxy.log.count(f"it is in {owner} own protocol") == 1


def test_a_request_that_mitmproxy_streams_passes_with_its_key_and_a_log_line(upstream, tmp_path):
    upstream.answer(b"data: as it came\n\n")
    with rig.start(tmp_path, upstream, "--set", "stream_large_bodies=10") as proxy:
        assert proxy.post().read() == b"data: as it came\n\n"
    assert upstream.received[-1].headers["Authorization"] == f"Bearer {rig.KEY}"
    assert "stream_large_bodies kept its body" in proxy.log
