"""The promises, as properties of generated replies in every protocol."""

import json
import random

import pytest

from testkit.families import FAMILIES
from testkit.faults import Plan, pieces, spoilt
from testkit.reading import normalize, read
from toolmend import Normalizer, jsontext
from toolmend.fastpath.template import EventTemplate
from toolmend.protocols import PROTOCOLS
from toolmend.report.examine import examine
from toolmend.report.report import build
from toolmend.report.verdict import Verdict
from toolmend.rules import Party
from toolmend.samples.events import Part, reply
from toolmend.samples.sample import request_for, to_stream
from toolmend.wire import sse

SEEDS = range(250)
pytestmark = pytest.mark.parametrize("protocol", PROTOCOLS)


def cuts_of(body, seed):
    return random.Random(seed).sample(range(len(body)), 40)


def split(protocol, body):
    return PROTOCOLS[protocol].framing.split(body)


def as_document(protocol, body):
    return jsontext.to_bytes(
        PROTOCOLS[protocol].assemble(json.loads(f.data) for f in split(protocol, body) if f.data != sse.DONE)
    )


def test_a_valid_reply_passes_byte_for_byte(protocol):
    for seed in SEEDS:
        rng = random.Random(seed)
        body = to_stream(Plan.random(rng).events(rng, protocol))
        spaced = (
            body.replace(b'":', b'": ').replace(b"\n\n", b"\r\n\r\n: still here\r\n\r\n")
            if b'\\":' not in body
            else body
        )
        for valid in (body, spaced):
            run = normalize(valid, protocol, cuts=cuts_of(valid, seed))
            assert (run.out, run.rules) == (valid, set()), seed
        document = as_document(protocol, body)
        run = normalize(document, protocol, request_for(protocol) | {"stream": False})
        assert (run.out, run.rules) == (document, set()), seed


def test_faults_in_combination_are_undone(protocol):
    for seed in SEEDS:
        plan, body = spoilt(seed, protocol)
        result = normalize(body, protocol).result
        assert (result.error, result.text, result.runnable) == (None, plan.text, plan.calls), seed
        assert result.finish == ("tool_calls" if plan.calls else "stop"), seed
        assert len({call["id"] for call in result.calls}) == len(plan.calls), seed


def test_the_result_depends_on_neither_the_split_nor_a_second_pass(protocol):
    for seed in SEEDS:
        _, body = spoilt(seed, protocol)
        out = normalize(body, protocol).out
        assert normalize(body, protocol, cuts=cuts_of(body, seed)).out == out, seed
        again = normalize(out, protocol)
        assert (again.out, again.rules) == (out, set()), seed


def test_many_of_those_replies_take_the_fast_path(protocol, monkeypatch):
    take_run, reached = EventTemplate.take_run, set()
    monkeypatch.setattr(EventTemplate, "take_run", lambda *arguments: reached.add(seed) or take_run(*arguments))
    for seed in SEEDS:
        normalize(spoilt(seed, protocol)[1], protocol)
    assert len(reached) > len(SEEDS) // 20


def test_every_change_has_a_rule(protocol):
    request = jsontext.to_bytes(request_for(protocol))
    for seed in SEEDS:
        record = examine(PROTOCOLS[protocol], spoilt(seed, protocol)[1], request)
        before, after = (split(protocol, side) for side in (record.upstream, record.client))
        named_before = {number for finding in record.findings for number in finding.before}
        named_after = {number for finding in record.findings for number in finding.after}
        assert [frame.raw for n, frame in enumerate(before) if n not in named_before] == [
            frame.raw for n, frame in enumerate(after) if n not in named_after
        ], seed
        report = build(record)
        faulty = any(rule.value.party is Party.UPSTREAM for rule in record.rules)
        assert (report.problems, report.verdict) == ([], Verdict.REPAIRED if faulty else Verdict.CLEAN), seed


def test_no_call_is_runnable_before_the_upstream_has_finished(protocol):
    endings = (b'"message_delta"', b'"message_stop"', b'"response.completed"', b'"done":true')
    for seed in SEEDS:
        plan, body = spoilt(seed, protocol)
        normalizer, sent = Normalizer(request_for(protocol), protocol=protocol), b""
        for frame in split(protocol, body):
            if frame.data == sse.DONE or any(ending in frame.raw for ending in endings):
                break
            sent += normalizer.feed(frame.raw)
        assert not read(protocol, sent).runnable, seed
        assert plan.text.startswith(read(protocol, sent).text), seed


def test_a_reply_cut_at_any_byte_runs_nothing_or_exactly_what_was_meant(protocol):
    for seed in SEEDS[:60]:
        rng = random.Random(seed)
        plan = Plan.random(rng)
        body = to_stream(plan.events(rng, protocol))
        for end in rng.sample(range(len(body)), 12):
            run = normalize(body[:end], protocol) if end else None
            if run and (result := run.result).finish != "tool_calls":
                assert not result.runnable and (result.error or not result.calls), (seed, end)
                assert normalize(run.out, protocol).out == run.out, (seed, end)
            elif run:
                assert result.runnable == plan.calls, (seed, end)


def test_text_flows_at_once(protocol):
    normalizer = Normalizer(request_for(protocol), protocol=protocol)
    sent = b""
    for event in reply(protocol, [Part(["One, ", "two < ", "three."])]):
        sent += normalizer.feed(raw := to_stream([event]))
        if any(word in raw for word in (b'"One, "', b'"two < "', b'"three."')):
            assert sent.endswith(raw)


@pytest.mark.parametrize("newline", ["\\n", "\n"])
def test_most_of_a_long_call_arrives_early_and_does_not_parse(protocol, newline):
    if protocol == "ollama":
        pytest.skip("its calls come whole")
    text = '{"path":"a.py","content":"' + f"x = 1{newline}" * 2000 + '","mode":"420"}'
    events = reply(protocol, [Part([text[at : at + 16] for at in range(0, len(text), 16)], "write_file")])
    for calls, least, most in (("live", 0.9, 1), ("whole", 0, 0)):
        normalizer = Normalizer(request_for(protocol), protocol=protocol, calls=calls)
        early = normalizer.feed(to_stream(events[:-1]))
        sent = PROTOCOLS[protocol].read_reply(early).calls
        assert least <= sum(len(call.arguments) for call in sent) / len(text.replace("\n", "\\n")) <= most
        assert not any(jsontext.object_in(call.arguments) for call in sent)
        whole = early + normalizer.feed(to_stream(events[-1:])) + normalizer.close()
        assert read(protocol, whole).runnable == [
            ("write_file", {"path": "a.py", "content": "x = 1\n" * 2000, "mode": 420})
        ]


@pytest.mark.parametrize("streamed", [True, False])
def test_every_dialect_is_recovered(protocol, streamed):
    wanted = [("bash", {"command": "ls src", "timeout": 30})]
    for family, render in FAMILIES.items():
        body = to_stream(reply(protocol, [Part(pieces(random.Random(family), render(wanted)))]))
        request = request_for(protocol) | {"stream": streamed}
        out = normalize(body if streamed else as_document(protocol, body), protocol, request).out
        again = normalize(out, protocol)
        assert (again.result.runnable, again.result.text.strip()) == (wanted, ""), family
        assert again.rules <= (set() if streamed else {"wrong-mode", "sse-spelling"}), family
        assert build(examine(PROTOCOLS[protocol], body, jsontext.to_bytes(request))).verdict is Verdict.REPAIRED, family


@pytest.mark.parametrize("kind", ["native", "retyped", "leaked", "quoted"])
def test_a_very_long_hold_gives_the_same_result(protocol, kind):
    arguments = {"path": "a", "content": "0123456789" * 2000, "mode": 7}
    text = FAMILIES[next(iter(FAMILIES))]([("write_file", arguments)])
    text = {
        "native": json.dumps(arguments),
        "retyped": json.dumps(arguments | {"mode": "7"}),
        "leaked": text,
        "quoted": text[:-60],
    }[kind]
    part = Part([text[at : at + 8] for at in range(0, len(text), 8)], "write_file" * (kind in ("native", "retyped")))
    body = to_stream(reply(protocol, [part]))
    run = normalize(body, protocol, calls="whole")
    assert (run.out == body) == (kind in ("native", "quoted"))
    assert ("events-merged" in run.rules) == (kind == "retyped" and protocol != "ollama")
    assert run.result.runnable == ([] if kind == "quoted" else [("write_file", arguments)])
    assert not build(examine(PROTOCOLS[protocol], body, jsontext.to_bytes(request_for(protocol)))).problems
