"""Each limit, at its real size, in a process with a cap on memory and CPU time."""

import contextlib
import io
import itertools
import resource
import subprocess
import sys
import tempfile

import pytest
from toolmend.proxy.traffic.decoding import Decoder
from toolmend.proxy.traffic.exchange import Exchange

from tests.protocols.test_round_trip import LS, remember, restored
from toolmend import Normalizer, cli, limits
from toolmend.limits import MIB
from toolmend.protocols import PROTOCOLS
from toolmend.protocols.chat.round_trip import Memory
from toolmend.protocols.messages.document import start_event
from toolmend.proxy.options import Settings
from toolmend.report.report import build
from toolmend.samples.events import calls, chunk, fragment, header
from toolmend.samples.sample import DONE, request_for, to_stream

ROLE = chunk({"role": "assistant"})
ENDING = [chunk(finish="tool_calls"), DONE]


def refusal(pieces, protocol="chat", request=None):
    normalizer = Normalizer(request or request_for(protocol), protocol=protocol)
    for piece in pieces:
        normalizer.feed(piece if isinstance(piece, bytes) else to_stream([piece]))
        if normalizer.error:
            break
    normalizer.close()
    assert "limit-exceeded" in {str(finding.rule) for finding in normalizer.findings}
    return normalizer.error


def endless(start, piece):
    return itertools.chain(start, itertools.repeat(piece if isinstance(piece, bytes) else to_stream([piece])))


def exchange():
    return Exchange(PROTOCOLS["chat"], PROTOCOLS["chat"].read_request(request_for("chat")), Settings(), observe=False)


def one_event():
    assert "one event is 32 MiB" in refusal(endless([b"data: "], b"x" * MIB))


def one_event_of_many_lines():
    assert "one event is 32 MiB" in refusal(endless([b"data: [\n"], b"data: " + b"1," * 10_000 + b"\n"))


def plain_reply():
    assert "a plain reply is 32 MiB" in refusal(endless([b"{"], b" " * MIB))


def held_events():
    assert "held events is 128 MiB" in refusal(
        endless([ROLE, calls(header('{"timeout":'))], calls(fragment(" " * MIB)))
    )


def whole_reply():
    assert "one reply is 512 MiB" in refusal(endless([ROLE], chunk({"padding": "x" * MIB})))


def calls_in_a_reply():
    assert "calls in one reply is 1024" in refusal(calls(header("{}", index=n, id=f"c{n}")) for n in itertools.count())


def objects_under_one_header():
    assert "calls in one reply is 1024" in refusal([ROLE, calls(header('{"a":1}' * 100_000)), *ENDING])


def choices():
    events = (chunk(choices=[{"index": n, "delta": {}}]) for n in itertools.count())
    assert "choices in one reply is 1024" in refusal(events, request=request_for("chat") | {"n": 2})


def blocks():
    events = (start_event({"type": "other"}, n) for n in itertools.count())
    assert "blocks or items in one reply is 8192" in refusal(events, "messages")


def json_nesting():
    for depth in (limits.JSON_DEPTH + 1, 1_000_000):
        nested = "[" * depth + "]" * depth
        assert "JSON nesting is 128" in refusal([ROLE, calls(header(f'{{"command":{nested}}}')), *ENDING])
        assert "JSON nesting is 128" in refusal([b'data: {"choices":%b}\n\n' % nested.encode()])


def schema_nesting():
    deep, wide = {"type": "integer"}, {f"n{n}": {"anyOf": [{"$ref": f"#/$defs/n{n + 1}"}] * 9} for n in range(30)}
    for _ in range(5000):
        deep = {"allOf": [deep]}
    schema = {"properties": {"a": deep, "b": {"$ref": "#/$defs/n0"}, "c": {"type": "integer"}}, "$defs": wide}
    normalizer = Normalizer(request_for("chat", {"bash": schema}))
    assert rb"{\"a\":\"1\",\"b\":\"1\",\"c\":1}" in normalizer.feed(
        to_stream([ROLE, calls(header('{"a":"1","b":"1","c":"1"}')), *ENDING])
    )


def decompression():
    from mitmproxy.net import encoding

    for name in ("gzip", "br", "zstd"):
        bomb = exchange()
        bomb.decoder = Decoder.for_header(name)
        assert b"the limit on" in bomb.feed(encoding.encode(bytes(100 * MIB), name))


def capture():
    long, piece = exchange(), to_stream([chunk({"content": "x" * MIB})])
    long.feed(to_stream([ROLE]))
    assert all(long.feed(piece) == piece for _ in range(80))
    long.stop_clock()
    record = long.record()
    assert len(record.upstream) <= limits.CAPTURE_BYTES
    assert any("capture limit" in caveat for caveat in build(record).caveats)


def checked_file():
    with tempfile.NamedTemporaryFile() as sparse:
        sparse.truncate(100 * limits.FILE_BYTES)
        for name in (sparse.name, "/dev/zero"):
            with contextlib.redirect_stderr(io.StringIO()) as complaint:
                assert cli.main(["check", name]) == 2
            assert "the limit on a file is 1024 MiB" in complaint.getvalue()


def remembered_reasoning():
    memory = Memory()
    for number in range(100):
        remember(memory, {"reasoning_content": "x" * MIB}, f"call_{number}")
    kept = [number for number in range(100) if restored(memory, header(LS, id=f"call_{number}"))]
    assert kept == list(range(69, 100)) and memory.size <= limits.MEMORY_BYTES


CHECKS = [
    *(one_event, one_event_of_many_lines, plain_reply, held_events, whole_reply, calls_in_a_reply),
    *(objects_under_one_header, choices, blocks, json_nesting, schema_nesting, decompression, capture),
    *(checked_file, remembered_reasoning),
]


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (1500 * MIB,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (90,) * 2)


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_the_limit_holds(check, pytestconfig):
    program = f"from tests import test_limits; test_limits.cap(); test_limits.{check.__name__}()"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=pytestconfig.rootpath, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr[-2000:]
