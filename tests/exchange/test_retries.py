"""When toolmend asks again, with which words, and when it stops."""

import json
import random

import pytest

from testkit import faults, rig, turns
from testkit.turns import CALL, FAILURES, FAILURES_WITH_NO_TEXT, LS, SSE_PROTOCOLS, Bench, Reply, at_limit, valid
from toolmend.core import FailureReason
from toolmend.exchange.retries import INTERRUPTED, NOTES
from toolmend.exchange.steps import Break, End
from toolmend.samples.events import Part
from toolmend.samples.sample import request_for

TEXT = Part(["Let me ", "look."])
BARE = Part(['{"name": "bash", "arguments": {"command": "ls"}}'])
each_protocol = pytest.mark.parametrize("protocol", SSE_PROTOCOLS)


@pytest.fixture
def bench():
    return Bench()


def said_in(body, words):
    return json.dumps(words)[1:-1].encode() in body


@each_protocol
@pytest.mark.parametrize("streamed", [True, False])
@pytest.mark.parametrize("failure", [*FAILURES, *FAILURES_WITH_NO_TEXT])
def test_a_second_try_continues_the_reply(bench, protocol, streamed, failure):
    first, request = (FAILURES | FAILURES_WITH_NO_TEXT)[failure](protocol), request_for(protocol) | {"stream": streamed}
    if not streamed and failure == "body ends":
        first = Reply(first.body, breaks=True)  # A document is cut only by its connection.
    outcome = bench.play(protocol, first, valid(protocol, CALL), request=request)
    calls = outcome.exchange.protocol.read_reply(outcome.body).calls
    assert outcome.head.status == 200 and [(call.name, json.loads(call.arguments)) for call in calls] == LS
    assert not streamed or outcome.result.runnable == LS
    assert outcome.asked[0] is outcome.exchange.body and "asked-again" in outcome.rules[1]


@each_protocol
@pytest.mark.parametrize(
    ("failure", "note"),
    [
        ("limit", NOTES[FailureReason.TOKEN_LIMIT]),
        ("cut", NOTES[FailureReason.CUT_CALL]),
        ("unreadable", NOTES[FailureReason.UNREADABLE_CALL]),
        ("connection breaks", INTERRUPTED),
    ],
)
def test_the_model_gets_its_text_and_one_note(bench, protocol, failure, note):
    outcome = bench.play(protocol, FAILURES[failure](protocol, TEXT), valid(protocol, CALL))
    assert said_in(outcome.asked[1], note) and said_in(outcome.asked[1], "Let me look.")
    assert (outcome.result.text, outcome.result.runnable) == ("Let me look.", LS)


def test_with_nothing_to_correct_the_request_is_the_same(bench):
    outcome = bench.play("chat", FAILURES["connection breaks"]("chat"), valid("chat", CALL))
    assert outcome.asked[0] == outcome.asked[1]


def test_the_docs_give_the_words_of_each_note():
    page = (rig.ROOT / "docs/retries.md").read_text(encoding="utf-8")
    assert [note for note in (*NOTES.values(), INTERRUPTED) if note not in page] == []


@each_protocol
@pytest.mark.parametrize(
    "second",
    [valid, lambda _: Reply(b"{}", 429), lambda _: Reply(b"{}", 400), lambda _: Reply(status=0), FAILURES["cut"]],
)
def test_a_valid_empty_reply_arrives_byte_for_byte_if_no_try_is_better(bench, protocol, second):
    outcome = bench.play(protocol, valid(protocol), second(protocol))
    assert (outcome.head.status, outcome.body, outcome.ending) == (200, valid(protocol).body, End)


@each_protocol
def test_words_continue_a_reply_only_if_it_had_none(protocol):
    words = valid(protocol, Part(["Done."]))
    assert Bench().play(protocol, valid(protocol), words).result.text == "Done."
    result = Bench().play(protocol, FAILURES["cut"](protocol, TEXT), words).result
    assert result.text == "Let me look." and result.error and not result.calls


def test_the_servers_own_error_arrives_as_it_came_if_no_try_is_better(bench):
    outcome = bench.play("chat", Reply(turns.PARSER_ERROR, 500), valid("chat"))
    assert (outcome.head.status, outcome.body) == (500, turns.PARSER_ERROR)


@pytest.mark.parametrize(
    ("first", "options"),
    [
        (valid("chat"), {"retries": 0}),
        (valid("chat"), {"observe": True}),
        (valid("chat"), {"request": request_for("chat") | {"tools": []}}),
        (valid("chat", TEXT), {}),
        (Reply(b'{"error":"slow down"}', 429), {}),
        (Reply(b'{"error":"no key"}', 401), {}),
        (Reply(b'data: {"id":"queued"}\n\n', 202), {}),
    ],
)
def test_what_is_not_asked_for_again_passes_as_it_came(bench, first, options):
    outcome = bench.play("chat", first, **options)
    assert (outcome.head.status, outcome.body) == (first.status, first.body)


def test_a_signed_request_is_sent_again_only_as_it_is():
    outcome = Bench().play("chat", valid("chat"), valid("chat", CALL), adds_notes=False)
    assert outcome.asked[0] == outcome.asked[1] and outcome.result.runnable == LS
    assert not Bench().play("chat", at_limit("chat", TEXT, turns.CUT_CALL), adds_notes=False).result.calls


def test_the_output_of_every_try_is_counted(bench):
    outcome = bench.play("chat", valid("chat"), valid("chat"), valid("chat", CALL), retries=2)
    assert outcome.result.usage == {"prompt_tokens": 30, "completion_tokens": 36, "total_tokens": 66}


@each_protocol
def test_after_a_live_call_the_clients_own_retry_gets_the_note_and_is_held_whole(bench, protocol):
    cut, note = at_limit(protocol, turns.LIVE_CUT_CALL), NOTES[FailureReason.TOKEN_LIMIT]
    first = bench.play(protocol, cut)
    assert turns.NEVER_RUN.encode() in first.body and first.ending is Break
    assert not said_in(bench.start(protocol, key=b"another").asked[0], note)
    second = bench.play(protocol, cut, valid(protocol, CALL))
    assert said_in(second.asked[0], note) and turns.NEVER_RUN.encode() not in second.body
    assert second.result.runnable == LS and not said_in(bench.start(protocol).asked[0], note)


def test_a_note_that_the_server_refuses_is_left_out(bench):
    bench.play("chat", at_limit("chat", turns.LIVE_CUT_CALL))
    outcome = bench.play("chat", Reply(b'{"error":"too long"}', 400), valid("chat", CALL))
    assert outcome.asked[1] is outcome.exchange.body and outcome.result.runnable == LS


@pytest.mark.parametrize("nudges", [0, 1, 2])
def test_the_third_failure_in_a_row_is_final(bench, nudges):
    cut, request = FAILURES["cut"]("chat"), request_for("chat") | {"stream": False}
    first = bench.play("chat", cut, cut, request=request)
    request["messages"] += [{"role": "user", "content": "Try again."}] * nudges
    second = bench.play("chat", cut, request=request)
    assert [(each.head.status >= 400, each.head.final) for each in (first, second)] == [(True, False), (True, True)]
    assert "tries-exhausted" in second.rules[0] and b"3 tries in a row" in second.body


@pytest.mark.parametrize("between", ["success", "time", "another conversation"])
def test_the_count_starts_again(bench, between):
    cut = FAILURES["cut"]("chat")
    bench.play("chat", cut, cut)
    if between == "success":
        bench.play("chat", valid("chat", CALL))
    bench.now += 601 * (between == "time")
    request = request_for("chat", prompt="Another.") if between == "another conversation" else None
    assert "tries-exhausted" not in bench.play("chat", cut, cut, request=request).rules[-1]


@each_protocol
def test_bare_json_runs_only_from_a_model_that_has_confirmed_it(bench, protocol):
    bare = valid(protocol, BARE)
    for _ in range(4):  # Answers are no failures, however many there are.
        assert bench.play(protocol, bare, valid(protocol, Part(["done"]))).body == bare.body
    assert bench.play(protocol, bare, valid(protocol, CALL)).result.runnable == LS  # It has a better way to call.
    asked = bench.play(protocol, bare, bare)
    assert said_in(asked.asked[1], NOTES[FailureReason.BARE_JSON]) and said_in(asked.asked[1], BARE.pieces[0])
    assert (asked.result.text, asked.result.runnable) == ("", LS) and bench.play(protocol, bare).result.runnable == LS
    assert bench.play(protocol, bare, request=request_for(protocol) | {"model": "other"}, retries=0).body == bare.body


@each_protocol
@pytest.mark.parametrize("seed", range(60))
def test_over_two_tries_each_call_comes_once_and_the_split_does_not_matter(protocol, seed):
    rng = random.Random(seed)
    words = rng.choice(["", "So " + faults.words(rng, 8)])
    text = [Part(faults.pieces(rng, words))] if words else []
    failures = list(FAILURES.values()) + ([] if text else list(FAILURES_WITH_NO_TEXT.values()))
    first, (plan, body) = rng.choice(failures)(protocol, *text), faults.spoilt(seed, protocol)
    fails_again = rng.random() < 0.3
    second = rng.choice(list(FAILURES.values()))(protocol, Part(["Discarded."])) if fails_again else Reply(body)
    whole, *split = (Bench().play(protocol, first, second, rng=each) for each in (None, rng, rng))
    assert all((each.body, each.ending, each.asked) == (whole.body, whole.ending, whole.asked) for each in split)
    assert turns.NEVER_RUN.encode() not in whole.body and b"Discarded" not in whole.body
    if plan.calls and not fails_again:
        assert whole.result.runnable == plan.calls and whole.result.text.startswith(words)
        assert len({call["id"] for call in whole.result.calls}) == len(plan.calls)
    elif whole.ending is End:
        assert not whole.result.calls


@pytest.mark.parametrize("failure", [FAILURES["connection breaks"]("chat"), Reply(turns.PARSER_ERROR, 500)])
def test_a_failure_that_the_client_would_retry_with_no_proxy_is_never_final(bench, failure):
    request = request_for("chat") | {"stream": False}
    outcomes = [bench.play("chat", failure, failure, request=request), bench.play("chat", failure, request=request)]
    assert [(each.head.status >= 500, each.head.final, len(each.asked)) for each in outcomes] == [
        (True, False, 2),
        (True, False, 1),
    ]


def test_a_new_message_after_the_third_failure_is_a_new_start(bench):
    cut, request = FAILURES["cut"]("chat"), request_for("chat")
    bench.play("chat", cut, cut)
    bench.play("chat", cut)
    request["messages"].append({"role": "user", "content": "Do only the first step."})
    assert bench.play("chat", cut, valid("chat", CALL), request=request).result.runnable == LS


@pytest.mark.parametrize(("asks", "tries"), [({}, 1), ({"store": False}, 2)])
def test_a_response_that_the_server_says_it_stores_is_not_asked_for_again(bench, asks, tries):
    stored = Reply(valid("responses").body.replace(b'"object":"response"', b'"object":"response","store":true'))
    replies = [stored, valid("responses", CALL)][:tries]
    assert len(bench.play("responses", *replies, request=request_for("responses") | asks).asked) == tries


@pytest.mark.parametrize(
    ("stop_reason", "asks"),
    [
        (b"stop_sequence", {"stop_sequences": ["STOP"]}),
        (b"max_tokens", {"max_tokens": 1}),
        (b"end_turn", {"messages": [{"role": "user", "content": "2+2?"}, {"role": "assistant", "content": "4"}]}),
    ],
)
def test_an_empty_reply_that_the_request_invited_is_clean(bench, stop_reason, asks):
    empty = Reply(valid("messages").body.replace(b"end_turn", stop_reason))
    outcome = bench.play("messages", empty, request=request_for("messages") | asks)
    assert outcome.body == empty.body and not outcome.rules[0]


@each_protocol
def test_an_answer_is_not_put_inside_an_open_think_block(protocol):
    cut = at_limit(protocol, Part(["<think>Let me see"]))
    assert Bench().play(protocol, cut, valid(protocol, Part(["It is 4."]))).body == cut.body
    closing = valid(protocol, Part(["<think>Easy.</think>It is 4."]))
    assert Bench().play(protocol, cut, closing).result.text.endswith("</think>It is 4.")


def test_a_later_try_with_no_counts_leaves_the_input_of_the_first(bench):
    quoting = b'{"error":"Failed to parse input at pos 0: <function=bash><parameter=command>ls</parameter></function>"}'
    result = bench.play("messages", valid("messages"), Reply(quoting, 500)).result
    assert (result.runnable, result.usage) == (LS, {"output_tokens": 12})


def test_a_full_context_is_not_hidden_behind_a_refusal_that_was_fixed(bench):
    refusal, full = (
        Reply(b'{"error":"%b"}' % text, 400) for text in (b"Unknown field: metadata", b"prompt is too long")
    )
    assert bench.play("chat", refusal, full, request=request_for("chat") | {"metadata": {}}).body == full.body
