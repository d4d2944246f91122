"""Plants bugs in the normalizer, and checks that the captured bytes give them away."""

import json
from dataclasses import replace

import pytest

from toolmend.core import Call, Turn
from toolmend.protocols.outbox import Outbox
from toolmend.report import markdown
from toolmend.report.formats import FORMATS
from toolmend.report.report import build
from toolmend.report.verdict import Verdict
from toolmend.samples.events import Part, calls, chunk, header, reply
from toolmend.samples.field_reports import CALL_IN_REASONING, OBJECT_ARGUMENTS, REPEATED_HEADER
from toolmend.samples.sample import DONE, Sample

PARTS = [Part(["Now ", "this."]), Part(['{"command":"rm -r out', "/tmp", '"}'], "bash")]
CLEAN = [Sample(reply(protocol, PARTS), protocol) for protocol in ("chat", "messages", "responses")]
RETYPED = Sample(reply("chat", [Part(['{"command":"ls -la","timeout":"5"}'], "bash")]))


def report_with(monkeypatch, sample, owner, name, bug):
    """The bug is gone again when the report is made, as when a saved flow is opened."""
    with monkeypatch.context() as patch:
        original = getattr(owner, name)
        patch.setattr(owner, name, lambda *args, **options: bug(original, *args, **options))
        record = sample.examine()
    return build(record)


@pytest.mark.parametrize("sample", CLEAN, ids=lambda sample: sample.protocol)
@pytest.mark.parametrize("lost", [b'"/tmp"', b'"this."', b"usage"])
def test_a_dropped_event(monkeypatch, sample, lost):
    report = report_with(
        monkeypatch, sample, Outbox, "write", lambda write, box, event: lost in event.raw or write(box, event)
    )
    assert report.verdict is Verdict.PROXY and report.problems


@pytest.mark.parametrize("sample", [REPEATED_HEADER, CALL_IN_REASONING, OBJECT_ARGUMENTS, RETYPED])
def test_a_changed_argument_beside_a_real_repair(monkeypatch, sample):
    def bug(release, turn, outcome):
        for call in outcome.calls:
            call.arguments = call.arguments.replace("ls -la", "rm -rf")
            call.rules = call.rules or list(turn._ledger._found)[:1]
        return release(turn, outcome)

    report = report_with(monkeypatch, sample, Turn, "release", bug)
    assert report.verdict is Verdict.PROXY and "arguments" in report.problems[0]


def test_an_exception(monkeypatch):
    report = report_with(monkeypatch, CLEAN[0], Call, "spread_arguments", lambda *args, **options: 1 / 0)
    assert report.verdict is Verdict.PROXY and "ZeroDivisionError" in report.rules[0].details[0]


def test_a_new_fault_in_an_event_that_was_being_changed_anyway():
    record = OBJECT_ARGUMENTS.examine()
    report = build(replace(record, client=record.client.replace(b'"type":"function",', b"")))
    assert report.problems == ["The client's side has a fault that the upstream's lacks: type-missing."]


def test_a_fault_that_is_still_there_is_not_called_repaired():
    record = OBJECT_ARGUMENTS.examine()
    assert build(replace(record, client=record.client.replace(b',"index":0}', b"}"))).verdict is Verdict.NOT_REPAIRED


def test_repeats_and_unchanged_runs_are_folded():
    padded, plain = chunk({"content": "a", "tool_calls": []}), chunk({"content": "a"})
    report = build(Sample([chunk({"role": "assistant"}), *[padded, plain] * 500, chunk(finish="stop"), DONE]).examine())
    assert (len(report.changes), report.rules[0].count) == (5, 500)
    assert "498 more events with empty-tool-calls" in FORMATS["text"]([report])


def test_text_from_traffic_stays_text_in_every_rendering():
    hostile = "<script>alert(1)</script>\x1b[2J\u202e\r```\n# heading\ud83c"
    events = [
        chunk({"content": hostile, hostile: 1}),
        calls(header({hostile: 1}, hostile, id=hostile)),
        chunk(finish="stop"),
        DONE,
    ]
    report = build(Sample(events, asks={"model": hostile}).examine())
    pages = {name: render([report]) for name, render in FORMATS.items()}
    assert not any(mark in page for page in pages.values() for mark in ("\x1b[2J", "\u202e", "\r", "\ud83c"))
    assert "<script>" not in pages["html"] and "\n# heading" not in pages["markdown"]
    assert json.loads(pages["json"])[0]["upstream"]["text"] == hostile
    assert max(map(len, pages["text"].splitlines())) <= 78


def test_a_bug_report_has_the_faulty_event_and_not_the_prompt():
    page = markdown.render(build(OBJECT_ARGUMENTS.examine()))
    assert '"arguments":{"command":"ls -la"}' in page and "What is in this folder" not in page
