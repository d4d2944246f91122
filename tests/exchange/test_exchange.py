"""Refused requests, and what an exchange does as time passes."""

import json
import logging

import pytest

from testkit import turns
from testkit.turns import CALL, LS, SSE_PROTOCOLS, Bench, Reply, answer, valid
from toolmend.exchange.exchange import LONG_HOLD_SECONDS
from toolmend.exchange.steps import Answer, End
from toolmend.normalizer import KEEP_ALIVE_SECONDS
from toolmend.samples.events import Part, reply
from toolmend.samples.sample import request_for, to_stream

FUSSY = request_for("chat") | {"store": False, "prompt_cache_key": "a"}


@pytest.fixture
def bench():
    return Bench()


def error_about(field):
    return {"error": {"message": f"Unrecognized request argument supplied: {field}", "type": "invalid_request_error"}}


def refusal(field):
    return Reply(json.dumps(error_about(field)).encode(), 400)


def fields_in(body):
    return json.loads(body).keys() & {"store", "prompt_cache_key"}


def test_fixes_stack_and_are_remembered_for_that_credential_alone(bench):
    good = valid("chat", CALL)
    outcome = bench.play("chat", refusal("store"), refusal("prompt_cache_key"), good, request=FUSSY)
    assert [len(fields_in(body)) for body in outcome.asked] == [2, 1, 0]
    assert (outcome.head.status, outcome.body, outcome.rules[-1]) == (200, good.body, {"field-refused"})
    assert bench.play("chat", good, request=FUSSY).asked == outcome.asked[-1:]
    assert bench.play("chat", good, request=FUSSY, key=b"another").asked == outcome.asked[:1]


def test_the_reply_to_a_fixed_request_streams(bench):
    outcome, early = bench.start(request=FUSSY), to_stream(reply("chat", [Part(["Hi"])])[:2])
    answer(outcome, refusal("store"))
    answer(outcome, Reply(early), ends=False)
    assert outcome.body == early


@pytest.mark.parametrize(
    ("last", "status"), [(Reply(b"{}", 429), 429), (Reply(b"{}", 529), 529), (Reply(status=0), 502)]
)
def test_an_error_that_will_pass_is_not_hidden_behind_the_first_refusal(bench, last, status):
    assert bench.play("chat", refusal("store"), last, request=FUSSY).head.status == status


@pytest.mark.parametrize("last", [refusal("nothing that was sent"), Reply(b"{}", 500), Reply(b"", 302)])
def test_if_the_fixes_fail_the_client_gets_the_first_error_and_nothing_is_learnt(bench, last):
    outcome = bench.play("chat", refusal("store"), last, request=FUSSY)
    assert (outcome.head.status, outcome.body) == (400, refusal("store").body)
    assert "store" in fields_in(bench.start(request=FUSSY).asked[0])


@pytest.mark.parametrize("options", [{"requests": "off"}, {"observe": True}, {"disabled": ("field-refused",)}])
def test_fixes_can_be_turned_off(bench, options):
    assert bench.play("chat", refusal("store"), request=FUSSY, **options).body == refusal("store").body


@pytest.mark.parametrize("tools", [FUSSY["tools"], None])
def test_a_refusal_under_status_200_is_fixed(bench, tools):
    good, request = valid("chat", Part(["Hi"])), FUSSY | {"tools": tools}
    assert bench.play("chat", Reply(to_stream([error_about("store")])), good, request=request).body == good.body
    assert "store" not in fields_in(bench.start(request=request).asked[0])


def test_so_is_one_that_follows_the_opening_event(bench):
    created = reply("responses", [])[0]
    error = {"code": "invalid_prompt", "message": "Unsupported parameter: 'prompt_cache_key'"}
    failed = {"type": "response.failed", "response": created["response"] | {"status": "failed", "error": error}}
    first = Reply(to_stream([created, failed | {"sequence_number": 1}]))
    request = request_for("responses") | {"prompt_cache_key": "a"}
    outcome = bench.play("responses", first, valid("responses", CALL), request=request)
    assert outcome.result.runnable == LS and not fields_in(outcome.asked[1])


def test_a_turn_may_fail_after_a_fix_and_a_later_try_may_need_one(bench):
    replies = refusal("store"), valid("chat"), refusal("prompt_cache_key"), valid("chat", CALL)
    outcome = bench.play("chat", *replies, request=FUSSY)
    assert outcome.result.runnable == LS and not fields_in(outcome.asked[-1]) and b"nothing ran" in outcome.asked[-1]


@pytest.mark.parametrize("protocol", SSE_PROTOCOLS)
@pytest.mark.parametrize("silent_try", [1, 2])
def test_a_silent_upstream_gets_keep_alives(bench, protocol, silent_try):
    outcome, events = bench.start(protocol), reply(protocol, [CALL])
    if silent_try == 1:
        answer(outcome, Reply(to_stream(events[:1])), ends=False)
    else:
        answer(outcome, valid(protocol))
    sizes = []
    for _ in range(3):
        sizes.append(len(outcome.body))
        bench.wait(outcome, KEEP_ALIVE_SECONDS + 2)
    assert sizes == sorted(set(sizes))
    if silent_try == 1:
        outcome.take([*outcome.exchange.read(to_stream(events[1:])), *outcome.exchange.read_end()])
    else:
        answer(outcome, valid(protocol, CALL))
    assert outcome.result.runnable == LS


def test_no_keep_alive_comes_before_a_status_or_in_a_plain_reply(bench):
    waiting, plain = bench.start(), bench.start(request=request_for("chat") | {"stream": False})
    answer(plain, valid("chat", CALL), ends=False)
    for outcome in (waiting, plain):
        bench.wait(outcome, 60)
        assert outcome.head is None


def test_a_servers_error_ends_a_stream_that_keep_alives_have_opened(bench):
    outcome = bench.start()
    answer(outcome, Reply(turns.PARSER_ERROR, 500))
    answer(outcome, Reply(), ends=False)
    bench.wait(outcome, KEEP_ALIVE_SECONDS + 2)
    outcome.take(outcome.exchange.read_end())
    assert (outcome.head.status, outcome.ending) == (200, End) and "XML syntax error" in outcome.result.error


def test_a_body_that_is_left_open_is_not_waited_for(bench):
    outcome = bench.start()
    for upstream in (valid("chat"), valid("chat", CALL)):
        answer(outcome, upstream, ends=False)
        bench.wait(outcome, 2)
    assert (outcome.ending, outcome.result.runnable) == (End, LS)
    outcome = bench.start()
    answer(outcome, Reply(b'data: {"error":"overloaded"}\n\n', 503), ends=False)
    bench.wait(outcome, 2)
    assert (outcome.ending, outcome.head.status) == (Answer, 503)


def test_a_long_hold_is_logged_once(bench, caplog):
    caplog.set_level(logging.INFO)
    answer(outcome := bench.start(), Reply(to_stream(reply("chat", [CALL])[:3])), ends=False)
    bench.wait(outcome, LONG_HOLD_SECONDS - 1)
    assert not caplog.text
    bench.wait(outcome, 2 * LONG_HOLD_SECONDS)
    assert caplog.text.count("has been held") == 1


@pytest.mark.parametrize("protocol", SSE_PROTOCOLS)
def test_an_upstream_that_is_down_gives_the_protocols_error(bench, protocol):
    outcome = bench.play(protocol, Reply(status=0))
    assert (outcome.head.status, outcome.head.content_type) == (502, "application/json")
    assert "no answer from the upstream: reset" in json.loads(outcome.body)["error"]["message"]


@pytest.mark.parametrize("step", ["after_refusal", "accepted", "finished"])
def test_a_bug_in_fixing_or_learning_costs_the_client_nothing(bench, monkeypatch, step):
    monkeypatch.setattr(bench.learnt.fixer, step, None)
    upstream = refusal("store") if step == "after_refusal" else valid("chat", CALL)
    outcome = bench.play("chat", upstream, request=FUSSY)
    assert outcome.body == upstream.body and "proxy-error" in outcome.rules[0]
