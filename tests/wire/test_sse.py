import pytest

from toolmend.wire import sse

A, B = b'{"a":1}', b'{"b":2}'
CASES = {
    "plain": (b"event: x\ndata: %b\n\n" % A, [(b"x", A, False)]),
    "CRLF": (b"data: %b\r\n\r\ndata: %b\r\n\r\n" % (A, B), [(None, A, False), (None, B, False)]),
    "CR": (b"data: %b\r\rdata: %b\r\r" % (A, B), [(None, A, False), (None, B, False)]),
    "multi-line": (b'data: {"a":[\ndata: {"b":2}\ndata: ]}\n\n', [(None, b'{"a":[\n{"b":2}\n]}', False)]),
    "comment and blank line": (b": hi\n\n\n", [(None, None, False)] * 2),
    "other fields": (b"id: 1\nretry: 5\nfoo: bar\ndata: %b\n\n" % A, [(None, A, False)]),
    "line separator in text": ('data: "a\u2028b\x85"\n\n'.encode(), [(None, '"a\u2028b\x85"'.encode(), False)]),
    "comment after an id": (b"id: 1\ndata: %b\n\n: hi\n\n" % A, [(None, A, False), (None, b"", True)]),
    "no space": (b"data:%b\n\n" % A, [(None, A, True)]),
    "BOM": (sse.BOM + b"data: %b\n\n" % A, [(None, A, True)]),
    "single newline": (b"event: x\ndata: %b\nevent: y\ndata: %b\n" % (A, B), [(b"x", A, True), (b"y", B, True)]),
    "no field name": (b"%b\n%b\n" % (A, B), [(None, A, True), (None, B, True)]),
    "no data": (b"event: ping\n\n", [(b"ping", b"", True)]),
    "no last blank line": (b"data: [DONE]", [(None, sse.DONE, True)]),
}


@pytest.mark.parametrize("name", CASES)
def test_frames_keep_their_bytes_however_they_are_split(name):
    body, expected = CASES[name]
    for step in range(1, len(body) + 1):
        reader = sse.SseReader()
        frames = [
            frame for at in range(0, len(body), step) for frame in reader.feed(body[at : at + step])
        ] + reader.close()
        assert [(frame.name, frame.data, bool(frame.flaw)) for frame in frames] == expected
        assert b"".join(frame.raw for frame in frames) == body
