import pytest

from toolmend.protocols import PROTOCOLS
from toolmend.report import reading
from toolmend.report.report import build
from toolmend.report.verdict import Verdict
from toolmend.samples.events import Part, reply
from toolmend.samples.sample import Sample

WORDS = [f'w{number}é\\n\\"text\\":\\" ' for number in range(1500)]
PARTS = [
    Part(WORDS, is_reasoning=True),
    Part(WORDS),
    *(Part([f'{{"path":"{name}","content":"', *WORDS, '","mode":"420"}'], "write_file") for name in "ab"),
]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_long_stream_says_the_same_in_a_few_events(protocol):
    record = Sample(reply(protocol, PARTS), protocol).examine()
    for side in (record.upstream, record.client):
        short = reading.condensed(side)
        assert record.protocol.read_reply(short) == record.protocol.read_reply(side)
        assert len(reading.split(record.protocol, short)) < 100
    assert build(record).verdict is Verdict.REPAIRED


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("damage", [(b"", b""), (b"\n", b"\r\n"), (b"\n\n", b"\n"), (b"data: ", b": note\n\ndata:")])
def test_events_are_numbered_as_the_normalizer_numbers_them(protocol, damage):
    body = Sample(reply(protocol, [Part(["One ", "two"])]), protocol).body.replace(*damage, 2)
    assert reading.split(PROTOCOLS[protocol], body) == [frame.raw for frame in PROTOCOLS[protocol].framing.split(body)]
