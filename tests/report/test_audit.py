"""Damages the client's side of a record, and checks that the recorded bytes give the damage away."""

import json
import re
from dataclasses import replace
from functools import partial

import pytest

from testkit import records, turns
from toolmend import Rule, jsontext
from toolmend.findings import Finding
from toolmend.protocols import PROTOCOLS
from toolmend.report import reading
from toolmend.report.record import Fate
from toolmend.report.report import build
from toolmend.report.verdict import Verdict
from toolmend.samples.events import Part, reply
from toolmend.samples.examples import EXAMPLES
from toolmend.samples.field_reports import OBJECT_ARGUMENTS
from toolmend.samples.sample import Sample

PARTS = [Part(["Now ", "this."]), Part(['{"command":"rm -r out', "/tmp", '"}'], "bash")]
LEAK = (
    "I will clean up. Stand by.\n<tool_call>\n<function=bash>\n<parameter=command>\nrm -r ./out/tmp\n</parameter>\n"
    "<parameter=timeout>\n30\n</parameter>\n</function>\n</tool_call>"
)


RECORDS = {
    **{str(rule): sample.examine for rule, sample in EXAMPLES.items()},
    **{f"{name} asked again": partial(records.asked_again, name) for name in PROTOCOLS},
    "request repaired": records.request_repaired,
    "name restored": records.name_restored,
    "call in an error": records.call_in_error,
    **{
        f"{name}: {failure}": partial(records.record_of, name, fail(name), turns.valid(name, records.SAID, records.LS))
        for name in turns.SSE_PROTOCOLS
        for failure, fail in (turns.FAILURES | turns.FAILURES_WITH_NO_TEXT).items()
    },
}


def mutants(record):
    """The client's side with one name, key, value or word changed: in all its copies, and in each by itself."""
    got = record.client_reply
    changes = {call.name: "git_status" if call.name != "git_status" else "bash" for call in got.calls if call.name}
    for text in (got.text, got.reasoning, *(call.arguments for call in got.calls)):
        for word in re.findall(r"(?<![\\\w])[A-Za-z0-9]{2,}", text):
            changes.setdefault(word, "7919" if word.isdigit() else "reboot")
    for old, new in changes.items():
        pattern = re.compile(rb"(?:(?<![\w])|(?<=\\n))%b(?!\w)" % re.escape(old.encode()))
        everywhere = pattern.sub(new.encode(), record.client)
        singly = (
            record.client[: at.start()] + new.encode() + record.client[at.end() :]
            for at in pattern.finditer(record.client)
        )
        for client in dict.fromkeys([everywhere, *singly]):
            if client != record.client:
                yield f"{old} to {new}", replace(record, client=client)


def says_otherwise(record, mutant):
    """Whether the change hit the reply, and not the same word in an error message or an envelope."""
    said = [(each.text, each.reasoning, each.calls) for each in (record.client_reply, mutant.client_reply)]
    return said[0] != said[1]


@pytest.mark.parametrize("name", RECORDS)
def test_no_rule_excuses_a_changed_name_argument_or_word(name):
    record = RECORDS[name]()
    assert (build(record).problems, build(record).caveats) == ([], [])
    hits = [(change, mutant) for change, mutant in mutants(record) if says_otherwise(record, mutant)]
    assert [change for change, mutant in hits if build(mutant).verdict is not Verdict.PROXY] == []
    got = record.client_reply
    assert hits or not (got.calls or re.search(r"\w\w", got.text))


def test_nor_a_change_to_a_copy_that_a_plain_reader_skips():
    record = EXAMPLES[Rule.COPIES_DISAGREE].examine()
    mutant = replace(record, client=record.client.replace(b"ls", b"reboot", 1))
    assert mutant.client_reply == record.client_reply and build(mutant).verdict is Verdict.PROXY


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    ("parts", "old", "new"),
    [
        ([Part([LEAK])], "./out/tmp", "/out/tmp"),
        ([Part([LEAK])], "./out/tmp", "./out"),
        ([Part([LEAK])], "rm -r ./out", "./out"),
        ([Part([LEAK])], ":30", ":3"),
        ([Part([LEAK])], ',\\"timeout\\":30', ""),
        ([Part([LEAK])], " Stand by.", ""),
        ([Part(["{'command': 'rm -r ./out/tmp',}"], "bash")], "./out/tmp", "./out"),
        ([Part(['{"command":"rm -r 我的/tmp","timeout":"30"}'], "bash")], "我的", "你的"),
        ([Part(['{"command":"rm -r out/tmp","timeout":"30"}'], "bash")], "out/tmp", "out /tmp"),
        ([Part(['{"command":"rm -r out/tmp","timeout":"30"}'], "bash")], ',\\"timeout\\":30', ""),
    ],
)
def test_nor_a_lost_or_changed_character(protocol, parts, old, new):
    record = Sample(reply(protocol, parts), protocol).examine()
    assert build(record).verdict is Verdict.REPAIRED
    old = old.replace("\\", "") if protocol == "ollama" else old  # Its arguments are an object.
    assert build(replace(record, client=record.client.replace(old.encode(), new.encode()))).verdict is Verdict.PROXY


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("lost", [b"/tmp", b'"this."', b":12"])
def test_a_dropped_event(protocol, lost):
    record = Sample(reply(protocol, PARTS), protocol).examine()
    events = reading.split(record.protocol, record.client)
    report = build(replace(record, client=b"".join(event for event in events if lost not in event)))
    assert report.verdict is Verdict.PROXY and report.problems


def test_a_leaked_call_that_is_delivered_twice():
    record = Sample(reply("chat", [Part([LEAK])]), asks={"stream": False}).examine()
    document = json.loads(record.client)
    calls = document["choices"][0]["message"]["tool_calls"]
    calls.append(calls[0] | {"id": "another99"})
    assert build(replace(record, client=jsontext.to_bytes(document))).problems == [
        "The client got one call to bash 2 times."
    ]


def test_a_call_from_a_discarded_try():
    record = records.asked_again()
    discarded = replace(record.tries[1], fate=Fate.DISCARDED)
    assert build(replace(record, tries=[record.sent, discarded])).verdict is Verdict.PROXY


def test_an_exception():
    record = OBJECT_ARGUMENTS.examine()
    raised = replace(record.sent, findings=[*record.findings, Finding(Rule.PROXY_ERROR, "ZeroDivisionError()")])
    report = build(replace(record, tries=[raised]))
    assert report.verdict is Verdict.PROXY and report.rules[0].details == ["ZeroDivisionError()"]


def test_a_new_fault_in_an_event_that_was_being_changed_anyway():
    record = OBJECT_ARGUMENTS.examine()
    report = build(replace(record, client=record.client.replace(b'"type":"function",', b"")))
    assert report.problems == ["The client's side has a fault that the upstream's lacks: type-missing."]


def test_a_fault_that_is_still_there_is_not_called_repaired():
    record = OBJECT_ARGUMENTS.examine()
    assert build(replace(record, client=record.client.replace(b',"index":0}', b"}"))).verdict is Verdict.NOT_REPAIRED


def test_usage_that_stood_beside_a_finish_is_no_new_fault_when_an_error_takes_its_place():
    *events, finish, usage, done = reply("chat", [Part(['{"command":"', *["echo words and words; "] * 200], "bash")])
    finish["choices"][0] |= {"finish_reason": "length", "delta": {"content": ""}}
    assert build(Sample([*events, finish | {"usage": usage["usage"]}, done]).examine()).verdict is Verdict.NOT_REPAIRED


def test_the_first_of_two_endings_may_be_believed_but_no_third():
    *events, last = reply("ollama", PARTS)
    record = Sample([*events, last, last | {"eval_count": 77}], "ollama").examine()
    assert build(record).verdict is Verdict.REPAIRED
    assert "The usage differs." in build(replace(record, client=record.client.replace(b":12", b":7919"))).problems
