"""What the grammars share while they read one block of markup."""

from dataclasses import dataclass, field

from .. import escapes, jsontext, limits
from ..context import RequestContext, Tool
from ..jsontext import Json
from ..nearmiss import NearMiss, is_wrapper_name, resolve_name, unwrap_call
from ..rules import Rule
from .cursor import Parser, TextCursor
from .markers import Markers, Token
from .outcome import FoundCall, MarkupRefusal

_EXCERPT_CHARACTERS = 48


class NotACallError(Exception):
    """The text stopped following the grammar, or ran out."""


@dataclass(eq=False, slots=True)
class BlockParse:
    """One block of markup, from its first marker to its last, and what has been learnt about it.

    A refused block is still read to its end, so that a call inside one of its values is not taken for a real one.
    """

    cursor: TextCursor
    context: RequestContext
    start: int
    alone: bool = True  # No words stand before it on its line.
    core: int = 0  # Where its last opener or header starts.
    end: int = 0  # Where the last call read ends.
    marked: bool = True  # False if only its shape suggests a call.
    named: str = ""  # The last name read.
    begun: bool = False  # It got as far as arguments, so it is more than a mention.
    raw_values: bool = False  # Only a closer ends its values, and a value may hold a closer.
    calls: list[FoundCall] = field(default_factory=list)
    refusal: MarkupRefusal | None = None
    # No ending of the reply can remove it, so its text flows. A marker that turns up later does not undo that.
    stays_text: bool = False
    _repairs: list[NearMiss] = field(default_factory=list)  # For the call that is being read.

    def refuse(self, rule: Rule, detail: str) -> None:
        """The first reason stands."""
        if self.refusal is None:
            self.refusal = MarkupRefusal(rule, detail)
            self.stays_text = not (self.marked and self.refusal.failure)
        self.calls = []

    def is_offered(self, name: str) -> bool:
        return resolve_name(name, self.context) is not None

    def tool(self, name: str) -> Tool:
        """The tool called `name`. If it may not be called, the block is refused, and this is a stand-in."""
        self.named = name
        match = resolve_name(name, self.context)
        if self.context.permitted == frozenset() or (match and not self.context.permits(match.tool)):
            self.refuse(Rule.MARKUP_NOT_PERMITTED, f"`tool_choice` does not permit {excerpt(name)}.")
        elif match is None and not (self.marked and is_wrapper_name(name)):
            self._refuse_undeclared(name)
        elif self.context.json_format and not self.marked:
            self.refuse(Rule.MARKUP_LOOKALIKE, "The request asks for JSON, so this may be the answer.")
        # A prefix such as `functions.` is a part of some dialects, and so no fault of its own.
        if match and match.rule and match.rule is not Rule.NAME_MANGLED:
            self._repairs.append(NearMiss(match.rule, match.detail))
        return match.tool if match else Tool(name)

    def add(self, tool: Tool, arguments: Json, rule: Rule, call_id: str = "", *, closed: bool = True) -> None:
        """Record a call whose text ends at the cursor."""
        self.end = self.cursor.position
        if self.refusal:
            return
        inner = unwrap_call(self.named, jsontext.dumps(arguments), self.context)
        if inner:
            self._repairs.append(NearMiss(Rule.CALL_WRAPPED))
        elif not self.is_offered(self.named):
            self._refuse_undeclared(self.named)
        repairs, self._repairs = tuple(dict.fromkeys(self._repairs)), []
        for called, given in [(call.tool, call.arguments) for call in inner] or [(tool, arguments)]:
            self._check_arguments(called, given)
            if self.refusal is None:
                self.calls.append(FoundCall(called, given, rule, call_id, repairs=repairs, closed=closed))
        limits.check_calls(len(self.calls))

    def respell_escapes(self, text: str, language: escapes.Escapes | None = None) -> str:
        """Double the backslashes that are characters: in one string of `language`, or else in all of some JSON."""
        respelt = language.respell(text) if language else jsontext.mend_escapes(text)
        if respelt != text:
            self._repairs.append(NearMiss(Rule.ESCAPE_INVALID))
        return respelt

    def expect[Meaning](self, markers: Markers[Meaning]) -> Parser[Token[Meaning]]:
        return required((yield from self.cursor.take(markers)))

    def _check_arguments(self, tool: Tool, arguments: Json) -> None:
        name = excerpt(tool.name)
        if not arguments and (tool.freeform or tool.schema.required):
            self.refuse(Rule.MARKUP_MENTIONED, f"{name} needs arguments and has none, as in a list of tools.")
        elif tool.freeform and [type(value) for value in arguments.values()] != [str]:
            self.refuse(Rule.MARKUP_AMBIGUOUS, f"{name} takes one text, and was not given one.")

    def _refuse_undeclared(self, name: str) -> None:
        detail = f"The request offers no tool named {excerpt(name)}." if name else "The call has no name."
        self.refuse(Rule.MARKUP_UNDECLARED, detail)


def required[Meaning](token: Token[Meaning] | None) -> Token[Meaning]:
    if token is None:
        raise NotACallError
    return token


def check_depth(depth: int) -> None:
    if depth > limits.JSON_DEPTH:
        raise limits.LimitError("JSON nesting", limits.JSON_DEPTH)


def excerpt(text: str) -> str:
    """A short quotation for a refusal's detail."""
    shown = " ".join(text[:_EXCERPT_CHARACTERS].split())
    return f"`{shown}…`" if len(text) > _EXCERPT_CHARACTERS else f"`{shown}`"
