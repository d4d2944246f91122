"""Plays a reply through `Recovery`, and checks on the way what must hold for every reply."""

import random
from dataclasses import dataclass, field
from itertools import accumulate

from toolmend.context import RequestContext, Tool
from toolmend.markup import FoundCall, Recovery, Span, TextFate


def tool(name, required=(), /, **properties):
    typed = {key: {"type": kind} if isinstance(kind, str) else kind for key, kind in properties.items()}
    return Tool(name, {"type": "object", "properties": typed, "required": list(required)})


TOOLS = [
    tool(
        "get_forecast",
        ["town"],
        town="string",
        days="integer",
        hours={"type": "array", "items": {"type": "integer"}},
    ),
    tool("get_time"),
    tool("run", ["command"], command="string", timeout="integer"),
    tool("write_file", ["path", "content"], path="string", content="string"),
    Tool("apply_patch", freeform=True),
]
CONTEXT = RequestContext(TOOLS)


@dataclass
class Result:
    text: str
    calls: list[tuple[str, dict]]
    moved: str = ""  # Content that became reasoning.
    refused: list[str] = field(default_factory=list)
    found: list[FoundCall] = field(default_factory=list)
    edit_rules: set[str] = field(default_factory=set)
    failure: str | None = None
    text_if_dropped: str = ""
    text_if_kept: str = ""
    is_silent: bool = True


def pieces(text, rng, longest=12):
    start = 0
    while start < len(text):
        end = start + rng.randint(1, longest)
        yield text[start:end]
        start = end


def play(content, reasoning=(), *, context=CONTEXT, whole=True, native=(), disabled=()):
    """One pass over a reply that is given as pieces."""
    recovery = Recovery(context, lambda rule: str(rule) not in disabled)
    for piece in reasoning:
        recovery.reasoning(piece)
    content, spans, held = list(content), [], 0
    for piece in content:
        decided = recovery.content(piece)
        assert decided is not None or not held
        decided = [Span(len(piece))] if decided is None else decided
        held += len(piece) - sum(span.length for span in decided)
        assert held >= 0
        spans += decided
    end = recovery.finish(whole=whole, native=native)
    text = "".join(content)

    def with_fate(fate, rest):
        every = [*spans, *rest]
        assert all((span.rule is None) == (span.fate is TextFate.KEEP) and span.length > 0 for span in rest)
        starts = list(accumulate((span.length for span in every), initial=0))
        assert starts[-1] == len(text)
        placed = zip(starts, every, strict=False)
        return "".join(text[at : at + span.length] for at, span in placed if span.fate is fate)

    return Result(
        with_fate(TextFate.KEEP, end.spans),
        [(call.tool.name, call.arguments) for call in end.calls],
        with_fate(TextFate.REASONING, end.spans),
        [str(refusal.rule) for refusal in end.refusals],
        list(end.calls),
        {str(span.rule) for span in spans + list(end.spans) if span.rule},
        end.failure and end.failure.name,
        with_fate(TextFate.KEEP, end.spans_if_dropped),
        with_fate(TextFate.KEEP, end.spans_if_kept),
        end.is_silent,
    )


def recover(content="", reasoning="", *, second_pass=True, **options):
    """The result, which must not depend on the split, and must not change in a second pass."""
    rng = random.Random(len(content))
    result = play([content], [reasoning], **options)
    assert play(content, reasoning, **options) == result
    assert play(pieces(content, rng), pieces(reasoning, rng), **options) == result
    if second_pass:
        native = options.pop("native", ()) or result.calls
        again = play([result.text], [reasoning + result.moved], native=native, **options)
        assert (again.text, again.calls) == (result.text, [])
    return result


def held_after(*content, context=CONTEXT):
    """The text that is still waiting after these pieces."""
    recovery, text, decided = Recovery(context, lambda rule: True), "", 0
    for piece in content:
        spans = recovery.content(piece)
        text += piece
        decided += len(piece) if spans is None else sum(span.length for span in spans)
    return text[decided:]
