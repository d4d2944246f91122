import random

import pytest

from tests import faults
from tests.markup.families import FAMILIES
from tests.reading import normalize
from toolmend.protocols import PROTOCOLS
from toolmend.protocols.codec import Codec
from toolmend.protocols.mould import Moulder
from toolmend.samples.events import Part, reply
from toolmend.samples.sample import to_stream


def outcome(body, protocol, cuts=()):
    run = normalize(body, protocol, cuts=cuts)
    return run.out, [(finding.rule, finding.before, finding.after) for finding in run.normalizer.findings]


def tokens(rng, text):
    return [text[at : at + 3] for at in range(0, len(text), 3)]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_mould_gives_exactly_what_the_codec_would(protocol, monkeypatch):
    monkeypatch.setattr(faults, "pieces", tokens)
    bodies = [faults.spoilt(seed, protocol)[1] for seed in range(80)]
    for family, render in FAMILIES.items():
        text = "Some words, and more words. " * 3 + render([("bash", {"command": "ls"})]) + " And yet more words." * 3
        bodies += [
            to_stream(reply(protocol, [Part(tokens(random.Random(family), each))])) for each in (text, text[84:])
        ]
    moulded = [outcome(body, protocol) for body in bodies]
    monkeypatch.setattr(Moulder, "repeat", lambda self, raw: b"")
    assert moulded == [outcome(body, protocol) for body in bodies]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_nearly_all_of_a_long_text_skips_the_codec(protocol, monkeypatch):
    read, frames = Codec.read, []
    monkeypatch.setattr(Codec, "read", lambda self, frame: frames.append(frame) or read(self, frame))
    body = to_stream(reply(protocol, [Part([f"word{number} " for number in range(1000)])]))
    assert normalize(body, protocol).out == body and len(frames) < 30
