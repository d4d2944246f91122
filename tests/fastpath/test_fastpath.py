"""The fast path gives exactly the bytes and findings that the machine would."""

import json
import random
import re
from itertools import accumulate

import pytest

from testkit import faults
from testkit.families import FAMILIES
from testkit.faults import tokens
from testkit.reading import normalize
from toolmend import Normalizer, fastpath, limits
from toolmend.core import ReplyMachine
from toolmend.fastpath.template import EventTemplate
from toolmend.protocols import PROTOCOLS
from toolmend.samples.events import Part, calls, chunk, fragment, header, reply
from toolmend.samples.sample import DONE, request_for, to_stream


def outcome(events, protocol, *, apart=False, **options):
    run = normalize(b"".join(events), protocol, cuts=list(accumulate(map(len, events))) if apart else (), **options)
    findings = sorted((str(finding.rule), finding.before, finding.after) for finding in run.normalizer.findings)
    return run.out, findings, run.normalizer.finished_turns


def slowly(monkeypatch):
    monkeypatch.setattr(fastpath, "learn", lambda *samples: None)


def count_full_reads(monkeypatch):
    read, events = ReplyMachine.read, []
    monkeypatch.setattr(ReplyMachine, "read", lambda self, event: events.append(event) or read(self, event))
    return events


def pad(rng, event):
    """As OpenAI, Mistral and Anthropic hide the length of a token, while the clock runs."""
    filler = b"abcdefghij"[: rng.randrange(11)]
    event = event.replace(b'"created":1790000000', b'"created":179000000%d' % rng.randrange(10))
    key = b"obfuscation" if b"sequence_number" in event else b"p"
    return re.sub(rb"\}(\n+)\Z", rb',"%b":"%b"%b}\1' % (key, filler, b" " * len(filler)), event)


def stumble(rng, event):
    """Now and then, something that a template must not take for padding or for text."""
    before, after = rng.choice(STUMBLES)
    return re.sub(before, after, event, count=1) if rng.random() < 0.03 else event


STUMBLES = [
    (rb'"sequence_number":\d+', rb'"sequence_number":1'),
    (rb'("sequence_number":\d+)', rb"\g<1>0"),
    (rb'"sequence_number":', rb'"sequence_number":0'),
    (rb'("created":\d+)', rb"\1.5"),
    (rb'("p":"\w*")', rb'\1,"error":"overloaded"'),
    (rb'("(?:content|text|delta|arguments|partial_json)":")', b"\\1\xff"),
    (rb'("(?:content|text|delta|arguments|partial_json)":")', b"\\1\t"),
    (rb'("(?:content|text|delta|arguments|partial_json)":")', rb"\1\\q"),
    (rb'("(?:content|text|delta|arguments|partial_json)":")', rb'\1a","other":"'),
    (rb'("(?:content|text|delta|arguments|partial_json)":")', rb"\1\\u00e9\\/" + "\u2028".encode()),
    (rb"\A", b": a comment\n\n"),
]


def events_of(body, protocol="chat"):
    return [frame.raw for frame in PROTOCOLS[protocol].framing.split(body)]


def bodies_for(protocol):
    bodies = [faults.spoilt(seed, protocol)[1] for seed in range(80)]
    for render in FAMILIES.values():
        text = "Some words: call, func. " * 3 + render([("bash", {"command": "ls"})]) + " And yet more words." * 3
        bodies += [to_stream(reply(protocol, [Part(tokens(None, each))])) for each in (text, text[72:])]
    return bodies


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("edits", [(), (pad,), (pad, stumble)], ids=["plain", "padded", "stumbling"])
def test_a_template_gives_exactly_what_the_machine_would(protocol, edits, monkeypatch):
    monkeypatch.setattr(faults, "pieces", tokens)
    monkeypatch.setattr(fastpath, "_FIRST_LESSON", 0)
    monkeypatch.setattr(fastpath, "_EVENTS_PER_LESSON", 1)
    rng, streams = random.Random(1), [events_of(body, protocol) for body in bodies_for(protocol)]
    for edit in edits:
        streams = [[edit(rng, event) for event in events] for events in streams]
    apply, forwarded = EventTemplate.apply, []
    monkeypatch.setattr(EventTemplate, "apply", lambda self, raw: forwarded.append(apply(self, raw)) or forwarded[-1])
    whole = [outcome(events, protocol) for events in streams]
    one_by_one = [outcome(events, protocol, apart=True) for events in streams]
    slowly(monkeypatch)
    assert whole == one_by_one == [outcome(events, protocol) for events in streams]
    assert sum(map(bool, forwarded)) > 2000


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("word", ["word", " func", "\\u8bcd"])
def test_nearly_all_of_a_long_padded_text_skips_the_machine(protocol, word, monkeypatch):
    reads, rng = count_full_reads(monkeypatch), random.Random(1)
    stream = to_stream(reply(protocol, [Part(["Start", *["WORD"] * 1000])])).replace(b"WORD", word.encode())
    body = b"".join(pad(rng, event) for event in events_of(stream, protocol))
    assert normalize(body, protocol).out == body and len(reads) < 40


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("apart", [False, True])
def test_nothing_is_forwarded_after_a_refusal(protocol, apart):
    events = events_of(to_stream(reply(protocol, [Part(["before "] * 50 + ["after "] * 50)])), protocol)
    events.insert(
        next(at for at, raw in enumerate(events) if b"after" in raw),
        PROTOCOLS[protocol].framing.encode(b"[" * 200 + b"]" * 200, None),
    )
    out, findings, _ = outcome(events, protocol, apart=apart)
    assert out.count(b"before") == 50 and b"after" not in out
    assert {rule for rule, _, _ in findings} == {"limit-exceeded"}


def says(*texts, key="content"):
    return [chunk({key: text}) for text in texts]


def in_messages(*texts):
    return [chunk(choices=[{"index": 0, "message": {"content": text}}]) for text in texts]


WORDS = [f"w{number} " for number in range(30)]
CALL = '<tool_call>{"name":"bash","arguments":{"command":"ls"}}</tool_call>'
FINAL = "<|start|>assistant<|channel|>final<|message|>Hi"
LIVE = header('{"path":"a","content":"' + "x" * 300, "write_file")
TRAPS = {
    "an index that drifts into another call's": (
        [calls(LIVE), *(calls(fragment("x", index=n)) for n in range(1, 40)), calls(header("", index=40, id="b"))],
        {},
    ),
    "reasoning whose details say more than its text": (
        [
            *(chunk({"reasoning": w, "reasoning_details": [{"type": "t", "text": w * 2, "index": 0}]}) for w in WORDS),
            calls(header('{"command":"ls"}')),
        ],
        {},
    ),
    "log probabilities that hide the end of a frame": (
        [
            *(chunk({"content": word}, logprobs=[word]) for word in WORDS),
            to_stream([chunk({"content": "a"}, logprobs=[1])]).replace(b"[1]", b"[\n\n1]"),
        ],
        {},
    ),
    "ids that change, settle, and change again": (
        [
            chunk({"content": word}, id=pattern.format(word))
            for pattern in ("{}", "chatcmpl-demo", "{}", "", "{}")
            for word in WORDS * 2
        ],
        {},
    ),
    "a message that restates the others": (in_messages(*WORDS, "".join(WORDS)), {}),
    "too many calls in the reasoning": (says(*[CALL] * (limits.CALLS + 1), key="reasoning_content"), {}),
    "an event past the limit": (says(*WORDS, "x" * limits.EVENT_BYTES), {}),
    "a finding about the samples' own text": (
        says("<|channel|>analysis<|message|>", *WORDS[:14], FINAL, "<|end|>" + FINAL, *WORDS),
        {"disable": ["markup-framing"]},
    ),
}


@pytest.mark.parametrize("trap", TRAPS)
def test_a_template_leaves_to_the_machine_what_depends_on_the_text(trap, monkeypatch):
    chunks, options = TRAPS[trap]
    events = events_of(to_stream([chunk({"role": "assistant"}), *chunks, chunk(finish="stop"), DONE]))
    fast = outcome(events, "chat", apart=True, **options)
    slowly(monkeypatch)
    assert fast == outcome(events, "chat", apart=True, **options)


def test_silence_counts_from_the_last_event_that_was_sent():
    now, held = [0], to_stream(says("<tool_call>"))
    normalizer = Normalizer(request_for("chat"), clock=lambda: now[0])
    assert all(normalizer.feed(to_stream([event])) for event in [chunk({"role": "assistant"}), *says(*WORDS)])
    assert normalizer.feed(to_stream(says("word")) + held[:9]) and not normalizer.feed(held[9:20])
    now[0] = 16
    assert normalizer.feed(held[20:]) == to_stream([chunk()])


def token_odds(word):
    entry = {"token": word, "logprob": -len(word) / 7, "bytes": list(word.encode())}
    return {"content": [entry | {"top_logprobs": [entry] * (len(word) % 3)}]}


SHAPES = {
    "log probabilities": lambda n, w: chunk(choices=[{"index": 0, "delta": {"content": w}, "logprobs": token_odds(w)}]),
    "running usage": lambda n, w: chunk({"content": w}, usage={"prompt_tokens": 9, "completion_tokens": n + n // 7}),
    "a clock": lambda n, w: chunk({"content": w}, created=n // 50),
    "timings": lambda n, w: chunk({"content": w}, timings={"predicted_n": n, "predicted_ms": n * 1.37}),
    "a role on each": lambda n, w: chunk({"role": "assistant", "content": w}),
    "token ids": lambda n, w: chunk({"content": w, "token_id": n * 7919 % 1000}),
    "thinking parts": lambda n, w: chunk(
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": w}]}]}
    ),
    "changing ids": lambda n, w: chunk({"content": w}, id=f"id-{n}"),
    "reasoning said twice": lambda n, w: chunk({"reasoning": w, "reasoning_details": [{"type": "t", "text": w}]}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_shapes_of_real_servers_skip_the_machine(shape, monkeypatch):
    chunks = [SHAPES[shape](number, f"w{number * 7919 % 1000}é ") for number in range(1000)]
    ending = [calls(header(json.dumps({"command": "ls"}))), chunk(finish="tool_calls"), DONE]
    events, reads = (
        events_of(to_stream([chunk({"role": "assistant"}), *chunks, *ending])),
        count_full_reads(monkeypatch),
    )
    fast = outcome(events, "chat", apart=True)
    assert len(reads) < 50
    slowly(monkeypatch)
    assert fast == outcome(events, "chat")


def test_an_item_id_that_changes_with_each_event_skips_the_machine(monkeypatch):
    stream = reply("responses", [Part(WORDS * 20)])
    stream = [event | {"item_id": f"id-{n}"} if "item_id" in event else event for n, event in enumerate(stream)]
    events, reads = events_of(to_stream(stream)), count_full_reads(monkeypatch)
    fast = outcome(events, "responses", apart=True)
    assert len(reads) < 50 and b"id-" not in fast[0]
    slowly(monkeypatch)
    assert fast == outcome(events, "responses")


def test_the_input_of_a_tool_that_the_server_runs_skips_the_machine(monkeypatch):
    reads, call = count_full_reads(monkeypatch), Part(['{"code":"', *WORDS * 20, '"}'], "code_execution")
    body = to_stream(reply("messages", [call])).replace(b'"type":"tool_use"', b'"type":"server_tool_use"')
    body = body.replace(b'"stop_reason":"tool_use"', b'"stop_reason":"end_turn"')
    assert normalize(body, "messages").out == body and len(reads) < 50


def test_a_shape_that_keeps_changing_is_seldom_learnt(monkeypatch):
    learn, lessons = fastpath.learn, []
    monkeypatch.setattr(fastpath, "learn", lambda *samples: lessons.append(samples) or learn(*samples))
    events = [chunk({"content": "word "}, **{f"key{number // 5}": 1}) for number in range(3000)]
    normalize([chunk({"role": "assistant"}), *events])
    assert 0 < len(lessons) < 3000 // 40
