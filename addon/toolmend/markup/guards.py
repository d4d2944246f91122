"""Decides what becomes of the last word, once the whole reply is known."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from .. import jsontext
from ..context import RequestContext, Tool
from ..jsontext import Json
from ..nearmiss import mended
from ..rules import Rule
from . import dialects
from .blocks import RESPONSE_CLOSERS, MarkupBlock, Shape
from .echoes import first_echo
from .edits import TextEdit
from .outcome import FailedLeak, FoundCall, MarkupRefusal, TextFate
from .parse import excerpt
from .scanner import Scanner

type Native = Sequence[tuple[str, Json | None]]

_THINK_TAGS = (*dialects.THINK_OPENERS, *dialects.THOUGHT_CHANNEL_OPENERS, *dialects.THINK_CLOSERS)
_SAYS_NOTHING = re.compile(rf"(?:\s++|{'|'.join(_THINK_TAGS)})*+")


class ReplyGuards:
    """Takes two finished scanners. The results are `calls`, `failure`, `refusals`, and `edits` to the content."""

    def __init__(
        self, reasoning: Scanner, content: Scanner, context: RequestContext, allows: Callable[[Rule], bool]
    ) -> None:
        self.calls: list[FoundCall] = []
        self.failure: FailedLeak | None = None
        self.refusals = dict(content.refusals)
        self.edits: list[TextEdit] = []
        self._reasoning = reasoning
        self._content = content
        self._context = context
        self._allows = allows
        self._in_content = content.last_word.blocks if content.last_word else []
        self._is_silent = self._says_nothing()
        self._in_reasoning = self._blocks_in_reasoning()

    def decide(self, *, whole: bool, native: Native) -> None:
        if not native:
            self._recover(whole=whole)
        elif whole:
            self._remove_twins(native)
        if not self.edits:
            self._remove_response_closers()
        if not (native or self.calls):
            self._report_reasoning()

    def removal(self, rule: Rule, first: int = 0) -> list[TextEdit]:
        """The edits that remove the content's last word from its block `first` on, and the white space after it."""
        content, blocks = self._content, self._in_content
        if content.last_word is None:
            end = len(content.cursor)
            is_blank = self._in_reasoning and content.cursor.between(content.answer_start, end).isspace()
            return [TextEdit(content.answer_start, end, TextFate.DROP, rule)] if is_blank else []
        start = blocks[first].start if first else content.last_word.start
        edits = []
        if analysis := blocks[first].analysis:
            edits += [TextEdit(start, analysis[0], TextFate.DROP, rule), TextEdit(*analysis, TextFate.REASONING, rule)]
            start = analysis[1]
        if blocks[-1].end <= content.answer_start:  # The closer of its thought follows it, and stays.
            edits.append(TextEdit(start, blocks[-1].end, TextFate.DROP, rule))
            start = content.answer_start
        return [*edits, TextEdit(start, len(content.cursor), TextFate.DROP, rule)]

    def _says_nothing(self) -> bool:
        """Whether the content is empty, but for white space and markers."""
        content, word = self._content, self._content.last_word
        if word and word.holds_calls:
            return False
        end = word.start if word else len(content.cursor)
        return _SAYS_NOTHING.fullmatch(content.cursor.between(content.origin, end)) is not None

    def _blocks_in_reasoning(self) -> list[MarkupBlock]:
        """The part of the reply's last word that stands in the reasoning."""
        if self._in_content and self._in_content[0].start < self._content.origin:
            return self._content.carried_blocks
        word = self._reasoning.last_word
        return word.blocks if word and word.holds_calls and self._is_silent else []

    def _recover(self, *, whole: bool) -> None:
        """The calls of one turn may depend on each other, so all of them are made or none."""
        blocks = [*self._in_reasoning, *self._in_content]
        if refusal := self._objection(blocks, whole=whole):
            self._refuse(refusal)
            if all(block.marked for block in blocks) and self._context.permitted != frozenset():
                self.failure = refusal.failure
            return
        calls = [
            replace(call, in_reasoning=self._is_thought(block) or block in self._in_reasoning)
            for block in blocks
            for call in block.calls
        ]
        rules = [rule for call in calls for rule in (call.rule, *(repair.rule for repair in call.repairs))]
        if calls and all(map(self._allows, dict.fromkeys(rules))):
            self.calls, self.edits = calls, self.removal(calls[0].rule)

    def _objection(self, blocks: Sequence[MarkupBlock], *, whole: bool) -> MarkupRefusal | None:
        """Why the last word gives no calls. A reason that clears the model comes before one that blames it."""
        written = [block for block in blocks if block.shape is Shape.CALL]
        refusals = [block.refusal for block in blocks if block.refusal and not (written and _is_stray_opener(block))]
        if innocent := next((refusal for refusal in refusals if not refusal.failure), None):
            return innocent
        if echo := written and first_echo(written, self._context):
            detail = f"The call to {excerpt(echo.name)} also stands in a tool's result or a user's message."
            return MarkupRefusal(Rule.MARKUP_ECHOED, detail)
        if written and not (whole or refusals):
            detail = f"The call to {excerpt(written[-1].name)} is in a reply that did not finish normally."
            return MarkupRefusal(Rule.MARKUP_CUT_SHORT, detail)
        return next(iter(refusals), None)

    def _is_thought(self, block: MarkupBlock) -> bool:
        return block.start < self._content.answer_start

    def _remove_twins(self, native: Native) -> None:
        """Remove the end of the last word, as far back as it only repeats native calls or holds markers."""
        parsed = [(self._context.find(name) or Tool(name), arguments) for name, arguments in native]
        real = [_essence(tool, arguments) for tool, arguments in parsed if arguments is not None]
        blocks = self._in_content
        if not blocks or blocks[0].end <= self._content.answer_start:
            return
        kept = len(blocks)
        while kept and (blocks[kept - 1].shape is Shape.MARKERS or _repeats(blocks[kept - 1], real)):
            kept -= 1
        if kept:
            detail = f"The call to {excerpt(blocks[kept - 1].name)} differs from the reply's real calls, which win."
            self._refuse(blocks[kept - 1].refusal or MarkupRefusal(Rule.MARKUP_AMBIGUOUS, detail))
        # Markers after a block that stays are a part of it.
        is_removable = any(block.calls for block in blocks[kept:]) if kept else not self._is_response_closers()
        is_held = self._content.last_word is not None and self._content.last_word.is_held
        if is_removable and is_held and self._allows(Rule.MARKUP_BESIDE_NATIVE_CALL):
            self.edits = self.removal(Rule.MARKUP_BESIDE_NATIVE_CALL, kept)

    def _remove_response_closers(self) -> None:
        if self._is_response_closers() and self._allows(Rule.MARKUP_FRAMING):
            self.edits = self.removal(Rule.MARKUP_FRAMING)

    def _is_response_closers(self) -> bool:
        cursor, blocks = self._content.cursor, self._in_content
        return bool(blocks and RESPONSE_CLOSERS.fullmatch(cursor.between(blocks[0].start, len(cursor))))

    def _report_reasoning(self) -> None:
        """Markup in the reasoning matters only if it is a call not made, or may explain an empty reply."""
        if not self._in_reasoning:
            self._reasoning.dismiss_last_word()
        for refusal in self._reasoning.refusals.values():
            if self._is_silent or refusal.rule is Rule.MARKUP_DRAFTED:
                self._refuse(refusal)

    def _refuse(self, refusal: MarkupRefusal) -> None:
        self.refusals.setdefault(refusal.rule, refusal)


def _is_stray_opener(block: MarkupBlock) -> bool:
    """After whole calls, an opener with no name is a closer misspelt, and not one more call that was cut."""
    is_cut = block.refusal is not None and block.refusal.failure is FailedLeak.CUT
    return is_cut and block.shape is Shape.MARKERS and not block.name


def _repeats(block: MarkupBlock, real: Sequence[list[object]]) -> bool:
    essences = [_essence(call.tool, call.arguments) for call in block.calls]
    return bool(essences) and all(any(one == other and jsontext.same(one, other) for other in real) for one in essences)


def _essence(tool: Tool, arguments: Json) -> list[object]:
    """What twins share, though they may differ in how a value is typed or a free text is keyed."""
    return [tool.name, [*arguments.values()] if tool.freeform else mended(arguments, tool.schema)]
