"""What the grammars share while they read one block of markup."""

from dataclasses import dataclass, field

from .. import limits
from ..context import RequestContext, Tool
from ..jsontext import Json
from ..rules import Rule
from .cursor import Parser, TextCursor
from .markers import Markers, Token
from .outcome import FoundCall, Refusal

_EXCERPT_CHARACTERS = 48


class NotACallError(Exception):
    """The text stopped following the grammar, or ran out."""


@dataclass(eq=False, slots=True)
class BlockParse:
    """One block of markup, from its first marker to its last, and what has been learnt about it.

    A refused block is still read to its end, so that a call inside one of its values is not taken for a
    real one. Its text flows meanwhile.
    """

    cursor: TextCursor
    context: RequestContext
    start: int
    core: int = 0  # Where its last opener or header starts.
    end: int = 0  # Where the last call read ends.
    trailers_end: int = 0
    marked: bool = True  # False if only its shape suggests a call.
    named: str = ""  # The last name read.
    begun: bool = False  # It got as far as arguments, so it is more than a mention.
    raw_values: bool = False  # Only a closer ends its values, and a value may hold a closer.
    calls: list[FoundCall] = field(default_factory=list)
    refusal: Refusal | None = None

    def refuse(self, rule: Rule, detail: str) -> None:
        self.refusal = self.refusal or Refusal(rule, detail)
        self.calls = []

    def tool(self, name: str) -> Tool:
        """The tool called `name`. If it may not be called, the block is refused, and this is a stand-in."""
        self.named = name
        tool = self.context.find(name) or self.context.find(name.removeprefix("functions."))
        if tool is None:
            self.refuse(Rule.MARKUP_UNDECLARED, f"The request offers no tool named {excerpt(name)}.")
        elif not self.context.permits(tool):
            self.refuse(Rule.MARKUP_NOT_PERMITTED, f"`tool_choice` does not permit {excerpt(name)}.")
        elif self.context.json_format and not self.marked:
            self.refuse(Rule.MARKUP_LOOKALIKE, "The request asks for JSON, so this may be the answer.")
        return tool or Tool(name)

    def add(self, tool: Tool, arguments: Json, rule: Rule, call_id: str = "") -> None:
        """Record a call whose text ends at the cursor."""
        self.end = self.cursor.position
        if tool.freeform and [type(value) for value in arguments.values()] != [str]:
            self.refuse(Rule.MARKUP_AMBIGUOUS, f"{excerpt(tool.name)} takes one text, and was not given one.")
        if self.refusal is None:
            self.calls.append(FoundCall(tool, arguments, rule, call_id))
            limits.check_calls(len(self.calls))

    def expect[Meaning](self, markers: Markers[Meaning]) -> Parser[Token[Meaning]]:
        return required((yield from self.cursor.take(markers)))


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
