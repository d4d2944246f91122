import random
import re
from itertools import accumulate

import pytest

from testkit import faults
from testkit.families import FAMILIES
from testkit.reading import normalize
from toolmend import Normalizer, limits
from toolmend.protocols import PROTOCOLS, moulder
from toolmend.protocols.codec import Codec
from toolmend.protocols.mould import Mould
from toolmend.samples.events import Part, chunk, reply
from toolmend.samples.sample import DONE, request_for, to_stream
from toolmend.wire import sse


def outcome(events, protocol, *, apart=False, **options):
    run = normalize(b"".join(events), protocol, cuts=list(accumulate(map(len, events))) if apart else (), **options)
    return run.out, [(finding.rule, finding.before, finding.after) for finding in run.normalizer.findings]


def tokens(rng, text):
    return [text[at : at + 3] for at in range(0, len(text), 3)]


def pad(rng, event):
    """As OpenAI, Mistral and Anthropic hide the length of a token, while the clock runs."""
    filler = b"abcdefghij"[: rng.randrange(11)]
    event = event.replace(b'"created":1790000000', b'"created":179000000%d' % rng.randrange(10))
    key = b"obfuscation" if b"sequence_number" in event else b"p"
    return re.sub(rb"\}\n\n\Z", b',"%b":"%b"%b}\n\n' % (key, filler, b" " * len(filler)), event)


def stumble(rng, event):
    """Now and then, something that a mould must not take for padding or for text."""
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


def events_of(body):
    return [frame.raw for frame in sse.split(body)]


def bodies_for(protocol):
    bodies = [faults.spoilt(seed, protocol)[1] for seed in range(80)]
    for render in FAMILIES.values():
        text = "Some words: call, func. " * 3 + render([("bash", {"command": "ls"})]) + " And yet more words." * 3
        bodies += [to_stream(reply(protocol, [Part(tokens(None, each))])) for each in (text, text[72:])]
    return bodies


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("edits", [(), (pad,), (pad, stumble)], ids=["plain", "padded", "stumbling"])
def test_a_mould_gives_exactly_what_the_codec_would(protocol, edits, monkeypatch):
    monkeypatch.setattr(faults, "pieces", tokens)
    monkeypatch.setattr(moulder, "_FIRST_WAIT", 1)
    rng, streams = random.Random(1), list(map(events_of, bodies_for(protocol)))
    for edit in edits:
        streams = [[edit(rng, event) for event in events] for events in streams]
    cast, casts = Mould.cast, []
    monkeypatch.setattr(Mould, "cast", lambda self, raw: casts.append(cast(self, raw)) or casts[-1])
    whole = [outcome(events, protocol) for events in streams]
    one_by_one = [outcome(events, protocol, apart=True) for events in streams]
    monkeypatch.setattr(Mould, "cast", lambda self, raw: b"")
    assert whole == one_by_one == [outcome(events, protocol) for events in streams]
    assert sum(map(bool, casts)) > 2000


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("word", ["word", " func", "\\u8bcd"])
def test_nearly_all_of_a_long_padded_text_skips_the_codec(protocol, word, monkeypatch):
    read, frames, rng = Codec.read, [], random.Random(1)
    monkeypatch.setattr(Codec, "read", lambda self, frame: frames.append(frame) or read(self, frame))
    stream = to_stream(reply(protocol, [Part(["Start", *["WORD"] * 1000])])).replace(b"WORD", word.encode())
    body = b"".join(pad(rng, event) for event in events_of(stream))
    assert normalize(body, protocol).out == body and len(frames) < 30


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("apart", [False, True])
def test_nothing_is_cast_after_a_refusal(protocol, apart):
    events = events_of(to_stream(reply(protocol, [Part(["before "] * 50 + ["after "] * 50)])))
    events.insert(next(at for at, raw in enumerate(events) if b"after" in raw), sse.encode(b"[" * 200 + b"]" * 200))
    out, findings = outcome(events, protocol, apart=apart)
    assert out.count(b"before") == 50 and b"after" not in out
    assert {str(rule) for rule, _, _ in findings} == {"limit-exceeded"}


def says(*texts, key="content"):
    return [chunk({key: text}) for text in texts]


def in_messages(*texts):
    return [chunk(choices=[{"index": 0, "message": {"content": text}}]) for text in texts]


WORDS = [f"w{number} " for number in range(30)]
CALL = '<tool_call>{"name":"bash","arguments":{"command":"ls"}}</tool_call>'
FINAL = "<|start|>assistant<|channel|>final<|message|>Hi"
TRAPS = {
    "a message that restates the others": (in_messages(*WORDS, "".join(WORDS)), {}),
    "too many calls in the reasoning": (says(*[CALL] * (limits.CALLS + 1), key="reasoning_content"), {}),
    "an event past the limit": (says(*WORDS, "x" * limits.EVENT_BYTES), {}),
    "a finding about the specimens' own text": (
        says("<|channel|>analysis<|message|>", *WORDS[:14], FINAL, "<|end|>" + FINAL, *WORDS),
        {"disable": ["markup-framing"]},
    ),
}


@pytest.mark.parametrize("trap", TRAPS)
def test_a_mould_leaves_to_the_codec_what_depends_on_the_text(trap, monkeypatch):
    chunks, options = TRAPS[trap]
    events = events_of(to_stream([chunk({"role": "assistant"}), *chunks, chunk(finish="stop"), DONE]))
    moulded = outcome(events, "chat", apart=True, **options)
    monkeypatch.setattr(Mould, "cast", lambda self, raw: b"")
    assert moulded == outcome(events, "chat", apart=True, **options)


def test_silence_counts_from_the_last_event_that_was_sent():
    now, held = [0], to_stream(says("<tool_call>"))
    normalizer = Normalizer(request_for("chat"), clock=lambda: now[0])
    assert all(normalizer.feed(to_stream([event])) for event in [chunk({"role": "assistant"}), *says(*WORDS)])
    assert normalizer.feed(to_stream(says("word")) + held[:9]) and not normalizer.feed(held[9:20])
    now[0] = 16
    assert normalizer.feed(held[20:]) == to_stream([chunk()])


def test_a_shape_that_keeps_changing_is_seldom_compiled(monkeypatch):
    made = []
    monkeypatch.setattr(moulder, "Mould", lambda *arguments: made.append(Mould(*arguments)) or made[-1])
    events = [chunk({"content": "word "}, stamp=str(number // 5)) for number in range(3000)]
    normalize([chunk({"role": "assistant"}, stamp=""), *events])
    assert 0 < len(made) < 20
