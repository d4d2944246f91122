"""Each limit, at its real size, in a process with a cap on memory and CPU time."""

import contextlib
import io
import itertools
import tempfile

import pytest

from testkit.capped import run_capped
from toolmend import Normalizer, cli, limits
from toolmend.limits import MIB
from toolmend.protocols.messages.document import start_event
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


def one_event():
    assert "one event is 32 MiB" in refusal(endless([b"data: "], b"x" * MIB))


def one_event_of_many_lines():
    assert "one event is 32 MiB" in refusal(endless([b"data: [\n"], b"data: " + b"1," * 10_000 + b"\n"))


def plain_reply():
    assert "a non-streaming reply is 32 MiB" in refusal(endless([b"{"], b" " * MIB))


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


def checked_file():
    with tempfile.NamedTemporaryFile() as sparse:
        sparse.truncate(100 * limits.FILE_BYTES)
        for name in (sparse.name, "/dev/zero"):
            with contextlib.redirect_stderr(io.StringIO()) as complaint:
                assert cli.main(["check", name]) == 2
            assert "the limit on a file is 1024 MiB" in complaint.getvalue()


CHECKS = [
    *(one_event, one_event_of_many_lines, plain_reply, held_events, whole_reply, calls_in_a_reply),
    *(objects_under_one_header, choices, blocks, json_nesting, schema_nesting),
    checked_file,
]


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_the_limit_holds(check):
    run_capped(check)
