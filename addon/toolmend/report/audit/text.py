"""Compares the text and the reasoning that the client got with what the upstream wrote."""

import re
from collections import Counter
from collections.abc import Iterator

from ...protocols.model import Reply
from ...rules import Alters
from .evidence import Evidence

_TOKEN = re.compile(r"\w+|\S")
_MARKER = re.compile(r"<[^<>]{0,60}>|\[[^\[\]]{0,60}\]")
_MARKUP_START = re.compile(r"[^\w\s.,;:!?'’\-。，]")
_SENTENCES = re.compile(r".*[.!?。](?=\s|\Z)", re.DOTALL)


def differences(tries: list[Evidence], got: Reply, allowed: Alters) -> Iterator[str]:
    """`tries` are those that the client's reply was made from."""
    first = tries[0].reply
    for name, sent, received in (("text", first.text, got.text), ("reasoning", first.reasoning, got.reasoning)):
        if received == sent or (Alters.REST in allowed and sent.startswith(received)):
            continue
        if Alters.SOURCE in allowed and Counter(received) == Counter(sent):  # The same deltas, in other blocks.
            continue
        if not allowed & (Alters.TEXT | Alters.REST) or not _is_taken_from(received, tries):
            yield f"The {name} differs."
    last = tries[-1].reply
    if Alters.TEXT in allowed and Alters.REST not in allowed and last.text != got.text:
        prose = _prose_before_markup(last.text)
        if not any(is_excerpt(prose, kept) for kept in (got.text, got.reasoning + got.text)):
            yield "Some of the text did not reach the client."


def _is_taken_from(received: str, tries: list[Evidence]) -> bool:
    """Text may lose markup, move to or from the reasoning, or come from another copy, but it gains no word."""
    plain = "".join(each.reply.text for each in tries), "".join(each.reply.reasoning for each in tries)
    if any(is_excerpt(received, source) for source in plain):
        return True
    stated = "".join(text for each in tries for text in each.texts)
    return is_excerpt(received, stated) or is_excerpt(received, _MARKER.sub("", stated))


def is_excerpt(text: str, source: str) -> bool:
    """Whether the words of `text` all stand in `source`, in order."""
    if text in source:
        return True
    position = 0
    for token in _TOKEN.finditer(text):
        if (position := source.find(token[0], position)) < 0:
            return False
        position += len(token[0])
    return True


def _prose_before_markup(text: str) -> str:
    """The sentences before the first character that could be markup. No repair removes those."""
    markup = _MARKUP_START.search(text)
    sentences = _SENTENCES.match(text[: markup.start()] if markup else text)
    return sentences[0] if sentences else ""
