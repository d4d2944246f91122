"""What the fuzzer has found, and a few of its inputs for each target."""

import random

import pytest

from testkit.fuzz import TARGETS
from testkit.reading import normalize
from toolmend.report.capture import read_captures
from toolmend.report.record import FormatError
from toolmend.report.report import build
from toolmend.report.verdict import Verdict
from toolmend.samples.events import Part, calls, chunk, fragment, header, reply
from toolmend.samples.sample import DONE, Sample

PIECES = ['{"command":"rm -r out', "/tmp", '"}']


@pytest.mark.parametrize("target", TARGETS)
def test_the_targets_hold(target):
    for seed in range(150):
        TARGETS[target](random.Random(seed))


def test_a_fragment_that_cannot_be_read_is_not_skipped():
    events = reply("chat", [Part(PIECES, "bash")])
    events[3]["choices"][0]["delta"]["tool_calls"][0]["function"] = ["/tmp"]
    assert normalize(events).result.error
    events = reply("messages", [Part(PIECES, "bash")])
    events[3]["delta"]["type"] = "input_jsn_delta"
    assert normalize(events, "messages").result.error
    events[3]["type"] = "content_blck_delta"
    assert normalize(events, "messages").result.error


def test_a_new_item_under_the_index_of_a_closed_call_is_a_new_call():
    events = reply("responses", [Part(['{"command":"ls"}'], "bash"), Part(['{"command":"pwd"}'], "bash")])
    spoilt = [
        event | {"output_index": 0} if "output_index" in event else event
        for event in events
        if not event["type"].endswith("added")
    ]
    assert [arguments["command"] for _, arguments in normalize(spoilt, "responses").result.runnable] == ["ls", "pwd"]


def test_a_delta_with_no_type_gets_the_one_that_its_key_shows():
    events = reply("messages", [Part(PIECES, "bash")])
    del events[3]["delta"]["type"]
    assert normalize(events, "messages").result.runnable == [("bash", {"command": "rm -r out/tmp"})]


def test_a_type_that_is_not_text_passes_as_an_unknown_event():
    events = reply("responses", [Part(list("Hello there"))])
    assert not normalize([*events[:4], {"type": [7]}, *events[4:]], "responses").rules


def test_a_cut_text_reply_and_an_empty_object_are_not_blamed_on_the_proxy():
    cut = Sample(reply("responses", [Part(["Hi"])])[:-1], "responses")
    assert build(cut.examine()).verdict is Verdict.NOT_REPAIRED
    late = [calls(header("", "git_status")), calls(fragment({})), chunk(finish="tool_calls"), DONE]
    assert build(Sample(late).examine()).verdict is Verdict.REPAIRED


def test_a_badly_quoted_log_line_is_refused_without_a_warning(recwarn):
    with pytest.raises(FormatError, match="badly quoted"):
        read_captures("INFO b'data: {\\q}'")
    assert not recwarn


def test_a_damaged_copy_of_a_repaired_call_is_the_upstreams_fault():
    events = reply("responses", [Part(['{"command":"ls -la"}', "}"], "bash")])
    events[-1]["response"]["output"][0]["arguments"] = '{"command":"l\\u}'
    report = build(Sample(events, "responses").examine())
    assert report.verdict is Verdict.REPAIRED
    assert {str(count.rule) for count in report.rules} == {"arguments-trailing-junk", "copies-disagree"}


def test_a_text_that_only_a_copy_after_the_error_has_is_not_missed():
    events = reply("responses", [Part(["One ", "two ", "three."])])
    events[4]["type"] = "response.outpt_text.delta"
    events.insert(6, b'data: {"ty\n\n')
    assert build(Sample(events, "responses").examine()).verdict is Verdict.NOT_REPAIRED
