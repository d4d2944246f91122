"""What each rendering shows of a report."""

import json

from toolmend.report.formats import FORMATS
from toolmend.report.report import build
from toolmend.samples.events import calls, chunk, header
from toolmend.samples.sample import DONE, Sample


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
