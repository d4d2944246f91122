"""The cases, each through the library: whole, byte by byte, a second time, and as a report."""

import json
import re
from pathlib import Path

import pytest

from testkit.reading import arguments_of, normalize
from toolmend import jsontext
from toolmend.protocols import PROTOCOLS
from toolmend.report.examine import examine
from toolmend.report.formats import FORMATS
from toolmend.report.report import build
from toolmend.report.verdict import Verdict

FILES = sorted(Path(__file__).with_name("cases").glob("*.jsonl"))
CASES = [json.loads(line) for file in FILES for line in file.read_text().splitlines()]
each_case = pytest.mark.parametrize("case", CASES, ids=[f"{case['protocol']}-{case['name']}" for case in CASES])


def run(case, body=None, **options):
    return normalize(body or case["body"].encode(), case["protocol"], case["request"], **options)


@each_case
def test_the_client_ends_with_what_was_meant(case):
    expect, first = case["expect"], run(case)
    assert all(text.encode() in first.out for text in expect.get("keeps", ()))
    if expect.get("untouched"):
        assert first.out == case["body"].encode()
        return
    if not expect.keys() & {"error", "finish_reason"}:
        return
    as_stream = case["request"] | {"stream": True}
    result = (
        first
        if case["request"].get("stream", case["protocol"] == "ollama")
        else normalize(first.out, case["protocol"], as_stream)
    ).result
    if expect.get("error"):
        assert not result.runnable and result.finish not in ("stop", "tool_calls")
        return
    assert re.sub(r"(?s)^<think>.*</think>", "", result.text).strip() == expect["content"].strip()
    assert result.finish == expect["finish_reason"]
    assert len({call["id"] for call in result.calls} - set(expect.get("ids_not", ()))) == len(expect["tool_calls"])
    for call, wanted in zip(result.calls, expect["tool_calls"], strict=True):
        assert (call["name"], call["id"]) == (wanted["name"], wanted.get("id", call["id"]))
        assert json.dumps(arguments_of(call), sort_keys=True) == json.dumps(wanted["arguments"], sort_keys=True)


@each_case
def test_splitting_and_a_second_pass_change_nothing(case):
    out = run(case).out
    assert run(case, cuts=range(len(case["body"].encode()))).out == out
    assert run(case, out).out == out


@each_case
def test_the_report_does_not_blame_the_proxy(case):
    report = build(examine(PROTOCOLS[case["protocol"]], case["body"].encode(), jsontext.to_bytes(case["request"])))
    assert not report.problems and not report.caveats
    assert (report.verdict is Verdict.CLEAN) >= bool(case["expect"].get("untouched"))
    assert (report.verdict is Verdict.NOT_REPAIRED) >= bool(case["expect"].get("error"))
    assert all(report.verdict.value in render([report]) for render in FORMATS.values())
