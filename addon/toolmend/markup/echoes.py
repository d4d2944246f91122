r"""Whether a call also stands, as markup, in a tool's result or a user's message.

To run such a call would turn the text of a file or a web page into a command. On its way into the request that
text may have gained line numbers, escapes and other line ends, so two comparisons are made, each with and
without whatever a tool puts before a line:

- the block's own text, with all that escaping and layout can change left out of both sides;
- the calls themselves, which finds one that the model has rewritten in its own dialect.
"""

import html
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import chain

from .. import limits
from ..context import RequestContext
from ..nearmiss import mended
from . import blocks
from .blocks import MarkupBlock
from .cursor import Parser, TextCursor
from .grammars import MARKERS
from .outcome import FoundCall
from .parse import BlockParse

# `  12\t`, `12→`, `L12: `, `notes.md:12:`, and the marks of a diff, a quotation or a comment.
_GUTTER = r"[ \t]*+(?:(?:[\w./-]{1,200}[:-]|L)?\d++(?:\\++t| ?[\t:|│→. -])|[+>#*|-]|//)"
# In a listing that was itself escaped, the backslashes before the `n` tell its line ends from those in a value.
_GUTTERS = [re.compile(f"({end}){_GUTTER}") for end in (r"[\r\n]", r"\\(?<!\\\\)n", r"\\\\(?<!\\\\\\)n")]
_ESCAPE = re.compile(r"\\++(?:[nrt]|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2}))?")
_LAYOUT = re.compile(r"""[\s"']++""")
_WORD = re.compile(r"(?<![A-Za-z_\\])[A-Za-z][A-Za-z_]{2,}+")
_WORDS_TRIED = 16
_START = 1000  # The characters of a call from which those words are taken.


def first_echo(run: Sequence[MarkupBlock], context: RequestContext) -> MarkupBlock | None:
    """A history is long, so a text is looked at closely only if it has the words that an echo would have."""
    return _first_copied(run, context) or _first_rewritten(run, context)


def _first_copied(run: Sequence[MarkupBlock], context: RequestContext) -> MarkupBlock | None:
    wanted, outline_once = [(_words(block.text, block), block) for block in run], cache(_outline)
    for text in context.history.prompts:
        suspects = [block for words, block in wanted if all(word in text for word in words)]
        for whole in map(_outline, _forms(text) if suspects else ()):
            for block in suspects:
                if outline_once(block.text) in whole:
                    return block
    return None


def _first_rewritten(run: Sequence[MarkupBlock], context: RequestContext) -> MarkupBlock | None:
    spelled = [(call.tool.name, _spelling(call), block) for block in run for call in block.calls]
    wanted = [_words(f"{name} {_outline(text[:_START])}", block) for name, text, block in spelled]
    suspects = [
        text
        for text in context.history.prompts
        if any(all(word in text for word in words) for words in wanted) and MARKERS.whole.search(text)
    ]
    gists = {(name, _outline(text)): block for name, text, block in spelled} if suspects else {}
    for form in chain.from_iterable(map(_forms, suspects)):
        for call in _calls_in(form, context):
            if block := gists.get((call.tool.name, _outline(_spelling(call)))):
                return block
    return None


def _words(part: str, block: MarkupBlock) -> list[str]:
    """Some words of `part` that no escaping changes, and that the block really has."""
    return [word for word in _WORD.findall(part[:_START]) if word in block.text][:_WORDS_TRIED]


def _forms(text: str) -> list[str]:
    return list(dict.fromkeys([text, *(gutter.sub(r"\1", text) for gutter in _GUTTERS)]))


def _outline(text: str) -> str:
    """The text without its escapes, entities, quotes and white space."""
    unescaped = _ESCAPE.sub(lambda escape: chr(int(code, 16)) if (code := escape[1] or escape[2]) else "", text)
    with suppress(ValueError):  # A character reference with thousands of digits.
        unescaped = html.unescape(html.unescape(unescaped))
    joined = unescaped.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return _LAYOUT.sub("", joined)


def _spelling(call: FoundCall) -> str:
    return json.dumps(mended(call.arguments, call.tool.schema), sort_keys=True)


def _calls_in(text: str, context: RequestContext) -> list[FoundCall]:
    """Every marked call in a whole text, wherever it stands."""
    cursor = TextCursor()
    cursor.extend(text)
    cursor.close()
    found: list[FoundCall] = []
    with suppress(limits.LimitError):
        next(_collect(cursor, context, found), None)
    return found


def _collect(cursor: TextCursor, context: RequestContext, found: list[FoundCall]) -> Parser[None]:
    while token := (yield from cursor.find(MARKERS)):
        if blocks.starts_block(token):
            cursor.ran_out = False
            found += (yield from blocks.read_marked(BlockParse(cursor, context, token.start), token)).calls
