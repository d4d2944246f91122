"""Texts as HTML, with the characters that differ marked, and long stretches folded so that they open."""

from markupsafe import Markup, escape

from .diff import characters
from .diff.characters import Stretch
from .rows import Row
from .wording import clip, printable, with_white_space_shown

_CONTEXT = 80
_OPEN_LENGTH = 600  # Of a text that is shown by itself.
_SHOWN_DIFFERENCES = 8
_LONGEST_FOLD = 1 << 20


def cells(row: Row) -> list[tuple[str, Markup]]:
    """Each side's class and text. Red is what is at fault: the upstream's side or, of three, the gateway's."""
    if not row.differs:
        return [("", folded(text, _OPEN_LENGTH // 2)) for text in row.sides]
    *provider, faulty, client = row.sides
    removed, added = _marked(faulty, client)
    shown_sides = [("removed", removed), ("added", added)]
    if provider:
        changed, original = _marked(faulty, provider[0])
        gateway = ("removed", removed if faulty == provider[0] else changed)
        shown_sides = [("", original), gateway, gateway if client == faulty else ("added", added)]
    return [(kind if text else "absent", text) for kind, text in shown_sides]


def folded(text: str, context: int = _CONTEXT) -> Markup:
    if len(text) <= 3 * context:
        return shown(text)
    hidden = text[context:-context]
    return (
        shown(text[:context])
        + _fold(f"{len(hidden):,} characters", shown(clip(hidden, _LONGEST_FOLD)))
        + shown(text[-context:])
    )


def shown(text: str) -> Markup:
    return escape("\n".join(map(printable, text.replace("\t", "    ").split("\n"))))


def _marked(before: str, after: str) -> tuple[Markup, Markup]:
    if not (before and after):
        return folded(before, _OPEN_LENGTH // 2), folded(after, _OPEN_LENGTH // 2)
    stretches = characters.compare(before, after)
    return _side(stretches, "del"), _side([Stretch(each.after, each.before) for each in stretches], "ins")


def _side(stretches: list[Stretch], tag: str) -> Markup:
    parts = [_stretch(stretch, tag) for stretch in stretches]
    open_parts = 2 * _SHOWN_DIFFERENCES + stretches[0].same
    rest = _fold("more differences", Markup().join(parts[open_parts:])) if len(parts) > open_parts else Markup()
    return Markup().join(parts[:open_parts]) + rest


def _stretch(stretch: Stretch, tag: str) -> Markup:
    if stretch.same:
        return folded(stretch.before)
    text = stretch.before if stretch.before.strip() else with_white_space_shown(stretch.before)
    return Markup("<{0}>{1}</{0}>").format(tag, folded(text, 2 * _CONTEXT)) if text else Markup()


def _fold(title: str, content: Markup) -> Markup:
    return Markup('<details class="fold"><summary>{}</summary>{}</details>').format(title, content)
