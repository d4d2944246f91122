"""The bug report: what a maintainer needs is in it, and the prompt is not."""

import json

import pytest

from testkit import records
from testkit.records import PROMPT, refusal
from testkit.turns import valid
from toolmend import Rule
from toolmend.protocols import PROTOCOLS
from toolmend.report import markdown
from toolmend.report.formats import FORMATS
from toolmend.report.report import build
from toolmend.samples.events import Part, reply
from toolmend.samples.examples import EXAMPLES
from toolmend.samples.sample import SCHEMAS, Sample, request_for

LEAK = Part(["Listing.\n", "<tool_call>bash<arg_key>", "command</arg_key><arg_value>ls</arg_value></tool_call>"])


def sections(record):
    parts = markdown.render(build(record)).split("\n#### ")[1:]
    return dict(part.split("\n", 1) for part in parts)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_for_a_leak_it_quotes_the_markup_the_schema_and_the_settings(protocol):
    found = sections(Sample(reply(protocol, [LEAK]), protocol, {"temperature": 0.25}).examine())
    events = found["What the server sent"].partition("put together")[0]
    assert "<tool_call>bash<arg_key>" in events and "usage" not in events and "eval_count" not in events
    assert "\n+ " in found["What it should have sent"]
    request = found["The request, without its conversation"]
    assert '"temperature": 0.25' in request and f"tool bash: {json.dumps(SCHEMAS['bash'])}" in request


@pytest.mark.parametrize("protocol", ["chat", "messages", "responses"])
@pytest.mark.parametrize("second_try", [[], [records.CUT], [records.LS]], ids=["none", "fails", "cures"])
def test_for_a_cut_call_it_quotes_the_call_and_never_our_own_ending(protocol, second_try):
    replies = [valid(protocol, part) for part in (records.CUT, *second_try)]
    record = records.record_of(protocol, *replies, retries=len(second_try))
    found = sections(record)
    assert "rm -r ou" in found["What the server sent"].partition("put together")[0]
    assert found["What it should have sent"].strip().startswith("- For `truncated-call`: a whole call")
    assert "withheld" not in markdown.render(build(record)) and "\n+ " not in found["What it should have sent"]


@pytest.mark.parametrize("rule", EXAMPLES, ids=str)
def test_no_example_expects_an_error_of_the_server(rule):
    expected = sections(EXAMPLES[rule].examine()).get("What it should have sent", "")
    assert [line for line in expected.split("\n") if line.startswith("+") and "error" in line] == []


def echoing_instructions():
    events = reply("responses", [LEAK])
    for event in (events[0], events[-1]):
        event["response"]["instructions"] = PROMPT
    return Sample(events, "responses", {"instructions": PROMPT}).examine()


def refused_with(quotation, prompt=PROMPT):
    return records.record_of("chat", refusal(f"No good: {quotation} at 0"), request=request_for("chat", prompt=prompt))


def described():
    schemas = {"bash": SCHEMAS["bash"] | {"description": PROMPT}}
    return Sample(
        reply("chat", [LEAK]), asks=request_for("chat", schemas) | {"user": PROMPT, "stop": [PROMPT]}
    ).examine()


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    "make",
    [
        records.request_repaired,
        echoing_instructions,
        described,
        lambda: refused_with(PROMPT[9:]),
        lambda: refused_with(json.dumps(f"é\n{PROMPT}"), f"é\n{PROMPT}"),
        lambda: refused_with("'tangerine'", "tangerine"),
    ],
)
def test_no_form_of_a_report_quotes_the_prompt(make, form):
    assert "tangerine" not in FORMATS[form]([build(make())])


def test_the_rest_of_a_refusal_stays_and_the_local_view_has_all_of_it():
    record = refused_with(PROMPT[9:])
    assert build(record).upstream.error == "No good: … at 0"
    assert "tangerine" in build(record, with_prompt=True).upstream.error
    assert Rule.REQUEST_REFUSED in record.rules
