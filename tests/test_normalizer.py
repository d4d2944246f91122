"""Keep-alives, and what happens when toolmend itself raises."""

import gc
import inspect
import itertools
import logging
import sys
import weakref

import pytest

from testkit.reading import normalize, read
from toolmend import Normalizer, fastpath
from toolmend.protocols import PROTOCOLS
from toolmend.samples.events import Part, calls, chunk, fragment, header, reply
from toolmend.samples.sample import DONE, request_for, to_stream
from toolmend.wire import sse

LS = [("bash", {"command": "ls"})]
every_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)


def slowly(events, protocol):
    normalizer = Normalizer(request_for(protocol), protocol=protocol, clock=itertools.count(step=8).__next__)
    return [normalizer.feed(to_stream([event])) for event in events] + [normalizer.close()], normalizer


@pytest.mark.parametrize("protocol", ["chat", "messages", "responses"])
def test_a_long_hold_gets_keep_alives_and_nothing_else_changes(protocol):
    events = reply(protocol, [Part(list('{"command":"ls"}'), "bash")])
    writes, normalizer = slowly(events, protocol)
    assert max(len(list(run)) for silent, run in itertools.groupby(writes[:-2], lambda out: not out) if silent) == 2
    assert [str(finding.rule) for finding in normalizer.findings] == ["keep-alive"]
    original = [frame.raw for frame in sse.split(to_stream(events))]
    assert [frame.raw for frame in sse.split(b"".join(writes)) if frame.raw in original] == original
    assert read(protocol, b"".join(writes)).runnable == LS
    assert not normalize(b"".join(writes), protocol).rules


@every_protocol
def test_a_long_leaked_call_gets_keep_alives(protocol):
    leak = '<tool_call>{"name":"bash","arguments":{"command":"ls"}}</tool_call>'
    writes, normalizer = slowly(reply(protocol, [Part(list(leak))]), protocol)
    assert sum(map(bool, writes)) > len(leak) // 4
    assert "keep-alive" in {str(finding.rule) for finding in normalizer.findings}
    assert read(protocol, b"".join(writes)).runnable == LS


@every_protocol
def test_a_silent_upstream_gets_keep_alives_from_the_clock(protocol):
    first, *rest = reply(protocol, [Part(["Hi."])])
    normalizer = Normalizer(request_for(protocol), protocol=protocol, clock=lambda: 0)
    writes = [normalizer.feed(to_stream([first])), *map(normalizer.tick, (1, 10, 17, 18, 30, 34))]
    assert [bool(out) for out in writes[1:]] == [False, False, True, False, False, True]
    result = read(protocol, b"".join(writes) + normalizer.feed(to_stream(rest)) + normalizer.close())
    assert (result.text, result.finish, normalizer.tick(100) + normalizer.tick(200)) == ("Hi.", "stop", b"")


def test_a_keep_alive_ahead_of_a_held_first_chunk_takes_its_role():
    first = chunk({"role": "assistant", "tool_calls": [header()]})
    writes, _ = slowly(
        [first, *(calls(fragment(c)) for c in '{"command":"ls"}'), chunk(finish="tool_calls"), DONE], "chat"
    )
    assert read("chat", b"".join(writes)).runnable == LS


def with_a_bug_at(step, events, protocol):
    """Raise in the `step`th call of any function below the normalizer. Returns None if there are fewer."""
    countdown, normalizer = itertools.count(step, -1), Normalizer(request_for(protocol), protocol=protocol)

    def trace(frame, event, argument):
        name = frame.f_code.co_filename
        below = any(
            folder in name for folder in ("toolmend/core", "toolmend/markup", "toolmend/protocols", "toolmend/fastpath")
        )
        is_generator = frame.f_code.co_flags & inspect.CO_GENERATOR
        if below and not is_generator and next(countdown) == 0:
            raise RuntimeError("planted")

    raws = [to_stream([event]) for event in events]
    sys.settrace(trace)
    try:
        out = b"".join(map(normalizer.feed, raws)) + normalizer.close()
    finally:
        sys.settrace(None)
    return (out, normalizer) if next(countdown) < 0 else None


@every_protocol
@pytest.mark.parametrize("with_call", [False, True])
def test_an_exception_at_any_point_loses_no_text_and_lets_no_unchecked_call_through(
    protocol, with_call, caplog, monkeypatch
):
    caplog.set_level(logging.CRITICAL)
    monkeypatch.setattr(fastpath, "_FIRST_LESSON", 0)
    words = [*"One two three ", "<tool", "s are ", "fine."]
    events = reply(protocol, [Part(words), *[Part(['{"command":', '"ls"}'], "bash")] * with_call])
    for step in itertools.count():
        if (crashed := with_a_bug_at(step, events, protocol)) is None:
            break
        out, normalizer = crashed
        got = PROTOCOLS[protocol].read_reply(out)
        assert "proxy-error" in {str(finding.rule) for finding in normalizer.findings}, step
        assert got.text == "".join(words), step
        assert got.error or got.finish, step
        assert not (got.error and any(call.arguments == '{"command":"ls"}' for call in got.calls)), step
        assert got.error or len(got.calls) == with_call, step
    assert step > 100


@every_protocol
def test_a_closed_reply_frees_its_request_without_the_garbage_collector(protocol):
    events = reply(protocol, [Part(["word "] * 50), Part(['{"command":"', *["ls; "] * 100, '"}'], "bash")])
    gc.disable()
    try:
        request = weakref.ref(normalize(events, protocol).normalizer._request)
        assert request() is None
    finally:
        gc.enable()
