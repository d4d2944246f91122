"""The guards that need the whole reply: drafts, cuts, values that ended early, and native calls."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, zip_longest

from .. import jsontext
from ..context import RequestContext, Tool
from ..jsontext import Json
from ..rules import Rule
from . import dialects
from .blocks import MarkupBlock
from .cursor import TextCursor
from .dialects import TAGS
from .markers import Markers
from .outcome import Fate, FoundCall, Refusal
from .parse import excerpt
from .scanner import Scanner, TextEdit

type Native = Sequence[tuple[str, Json | None]]

_OPENS_VALUE = Markers(*((True, tags.keys) for tags in TAGS), (False, [tags.value_end for tags in TAGS]))
_NOTHING_MORE = re.compile(rf"\s*+(?:{'|'.join(dialects.THINK_CLOSERS)})?\s*+")
_RESPONSE_CLOSERS = re.compile(rf"(?:{dialects.RESPONSE_CLOSER}\s*+)++")


class ReplyGuards:
    """Judges two finished scanners. The results are `calls`, `refusals`, and `edits` to the content."""

    def __init__(
        self, reasoning: Scanner, content: Scanner, context: RequestContext, allows: Callable[[Rule], bool]
    ) -> None:
        self.calls: list[FoundCall] = []
        self.refusals = dict(content.refusals)
        self.edits: list[TextEdit] = []
        self._reasoning = reasoning
        self._content = content
        self._context = context
        self._allows = allows
        found = [block for block in content.blocks if block.calls]
        self._reasoned = [block for block in reasoning.blocks if block.calls]
        self._thought = [block for block in found if block.end <= content.answer_start]
        self._spoken = [block for block in found if block.end > content.answer_start]
        self._leftovers = [block for block in content.blocks if block.leftover and block.held]

    def decide(self, *, whole: bool, native: Native) -> None:
        if not whole:
            cut = self._spoken or self._final_drafts()
            self._refuse(Rule.MARKUP_CUT_SHORT, cut, "is in a reply that did not finish normally")
        elif native:
            self._remove_twins(native)
        else:
            self._recover()
        for block in self._leftovers:
            self._settle_leftover(block, beside_call=whole and bool(native or self.calls))
        self._remove_white_space()
        if not (native or self.calls) and self._is_silent():
            # The reasoning is all that the model wrote, so its faults explain the empty reply.
            in_reasoning = self._reasoning.draft_refusals | self._reasoning.refusals
            self.refusals = in_reasoning | self._content.draft_refusals | self.refusals

    def _recover(self) -> None:
        drafts = self._final_drafts()
        if not (drafts or self._spoken):
            self._refuse(Rule.MARKUP_DRAFTED, self._thought or self._reasoned, "is not the model's last word")
        elif any(block.cut for block in self._content.blocks):
            self._refuse(Rule.MARKUP_CUT_SHORT, self._spoken or drafts, "is followed by one that is cut")
        elif _has_orphan(self._content.cursor, self._spoken):
            why = "is followed by a stray closer, so one of its values may have ended early"
            self._refuse(Rule.MARKUP_AMBIGUOUS, self._spoken, why)
        else:
            for block in drafts:
                self._accept(block, in_reasoning=True, in_content=bool(self._thought))
            for block in self._spoken:
                self._accept(block, in_reasoning=block.start < self._content.origin, in_content=True)

    def _accept(self, block: MarkupBlock, *, in_reasoning: bool, in_content: bool) -> None:
        if all(map(self._allows, dict.fromkeys(call.rule for call in block.calls))):
            self.calls += [replace(call, in_reasoning=in_reasoning) for call in block.calls]
            if in_content and block.held:
                self._remove(block, block.calls[0].rule)

    def _final_drafts(self) -> list[MarkupBlock]:
        """The calls that end the reasoning, unless the model went on to something else."""
        content, reasoning = self._content, self._reasoning
        if self._spoken and self._spoken[0].start < content.origin:
            carried_from = len(reasoning.cursor) - content.origin
            earlier = [block for block in self._reasoned if block.start < carried_from]
            return _final_run(reasoning.cursor, earlier, carried_from)
        if self._spoken or not (self._thought or self._reasoned) or not self._is_silent():
            return []
        if _NOTHING_MORE.fullmatch(content.cursor.between(content.origin, content.answer_start)):
            return _final_run(reasoning.cursor, self._reasoned, len(reasoning.cursor))
        return _final_run(content.cursor, self._thought, content.answer_start)

    def _remove_twins(self, native: Native) -> None:
        if not self._spoken:
            return
        parsed = [(self._context.find(name) or Tool(name), arguments) for name, arguments in native]
        real = [_essence(tool, arguments) for tool, arguments in parsed if arguments is not None]
        for block in self._spoken:
            if not all(_is_among(_essence(call.tool, call.arguments), real) for call in block.calls):
                self._refuse(Rule.MARKUP_AMBIGUOUS, [block], "differs from the reply's real calls, which win")
            elif self._allows(Rule.MARKUP_BESIDE_NATIVE_CALL):
                self._remove(block, Rule.MARKUP_BESIDE_NATIVE_CALL)

    def _settle_leftover(self, block: MarkupBlock, *, beside_call: bool) -> None:
        if _RESPONSE_CLOSERS.fullmatch(self._content.cursor.between(block.start, block.end)):
            rule = Rule.MARKUP_FRAMING
        elif beside_call:
            rule = self.calls[-1].rule if self.calls else Rule.MARKUP_BESIDE_NATIVE_CALL
        else:
            if block.refusal:
                self.refusals.setdefault(block.refusal.rule, block.refusal)
            return
        if self._allows(rule):
            self._remove(block, rule)

    def _remove(self, block: MarkupBlock, rule: Rule) -> None:
        start = block.start
        if block.analysis:
            self.edits.append(TextEdit(start, block.analysis[0], Fate.DROP, rule))
            self.edits.append(TextEdit(*block.analysis, Fate.REASONING, rule))
            start = block.analysis[1]
        self.edits.append(TextEdit(start, block.end, Fate.DROP, rule))

    def _remove_white_space(self) -> None:
        """Drop it between removed blocks, and round them too if it is all that the reply would show."""
        content = self._content
        answer = content.answer_start, len(content.cursor)
        if self.calls and not self._spoken and content.cursor.between(*answer).isspace():
            self.edits.append(TextEdit(*answer, Fate.DROP, self.calls[0].rule))
            return
        if not self.edits or content.first_found is None:
            return
        rule = self.edits[0].rule
        gaps = [(before.end, after.start) for before, after in pairwise(self.edits)]
        if not any(content.cursor.between(*gap).strip() for gap in self._visible(self.edits)):
            gaps = [(max(start, content.first_found), end) for start, end in self._visible(self.edits)]
        self.edits += [TextEdit(*gap, Fate.DROP, rule) for gap in gaps if content.cursor.between(*gap).isspace()]

    def _is_silent(self) -> bool:
        """Whether the content has no text for the user."""
        return not any(self._content.cursor.between(*gap).strip() for gap in self._visible(self._leftovers))

    def _visible(self, removed: Sequence[MarkupBlock | TextEdit]) -> Iterator[tuple[int, int]]:
        """The stretches of the answer that are neither framing nor `removed`."""
        start = self._content.answer_start
        hidden = sorted((part.start, part.end) for part in (*removed, *self._content.edits))
        for hidden_start, hidden_end in hidden:
            yield start, hidden_start
            start = max(start, hidden_end)
        yield start, len(self._content.cursor)

    def _refuse(self, rule: Rule, blocks: Sequence[MarkupBlock], why: str) -> None:
        if blocks:
            detail = f"The call to {excerpt(blocks[-1].calls[-1].tool.name)} {why}."
            self.refusals.setdefault(rule, Refusal(rule, detail))


def _essence(tool: Tool, arguments: Json) -> list[object]:
    """What twins share, though they may differ in how a value is typed or a free text is keyed."""
    return [tool.name, [*arguments.values()] if tool.freeform else tool.schema.retype(arguments)]


def _is_among(call: list[object], others: Sequence[list[object]]) -> bool:
    return any(call == other and jsontext.same(call, other) for other in others)


def _final_run(cursor: TextCursor, blocks: Sequence[MarkupBlock], end: int) -> list[MarkupBlock]:
    run = []
    for block in reversed(blocks):
        if not _NOTHING_MORE.fullmatch(cursor.between(block.end, end)):
            break
        run.append(block)
        end = block.start
    return run[::-1]


def _has_orphan(cursor: TextCursor, blocks: Sequence[MarkupBlock]) -> bool:
    """Whether a value's closer with no key follows a call with raw values. It may be the value's real end."""
    suspect = False
    for block, following in zip_longest(blocks, blocks[1:]):
        suspect |= block.raw_values
        text = cursor.between(block.end, following.core if following else len(cursor)) if suspect else ""
        is_open = False
        for match in _OPENS_VALUE.whole.finditer(text):
            token = _OPENS_VALUE.token(match, 0)
            opens = bool(token and token.kind)
            if not (opens or is_open or text.startswith("`", match.end())):
                return True
            is_open = opens
    return False
