"""Makes a template from two neighbouring events that the machine has treated alike.

A template admits only differences that cannot change what the machine does. It takes these to be:

- the text, which the core is asked about for each event, and which the machine may have moved;
- any value off the way to the text that the machine passed on untouched, although it differed between
  the two: a time, padding, log probabilities. A number that rose must go on rising, as sequence numbers must;
- a number that the machine dropped, such as a running total, of which only the latest counts;
- a number that rose by one, and that the machine replaced by another that did;
- a string that the machine replaced by one and the same, such as an id that changes with each event.

What stands beside the text, in the object that holds it, is part of what the model said. It may only repeat
the text, or number its token. Any other difference, such as an index that the machine rewrote, gives no template.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from .layout import EventLayout, Path, parse
from .rewriter import Rewriter
from .template import EventTemplate, SlotKind, TemplateSample

_ABSENT = object()


class _UnlikeError(Exception):
    pass


def learn(earlier: TemplateSample, later: TemplateSample, known: EventTemplate | None) -> EventTemplate | None:
    """What `known` has seen to differ may still differ, although it did not between these two."""
    if earlier.field.take != later.field.take:
        return None
    try:
        template = _Pair(earlier, later).template(known.kinds if known and known.take == later.field.take else {})
    except (_UnlikeError, ValueError, LookupError):
        return None
    return template if template.resume(earlier) and template.resume(later) else None


class _Pair:
    def __init__(self, earlier: TemplateSample, later: TemplateSample) -> None:
        self._later = later
        self._received = parse(earlier.raw), parse(later.raw)
        self._sent = parse(earlier.written), parse(later.written)
        self._text_path = (*_path_of(later.field.holder, later.event.data), later.field.key)
        self._texts = _both(self._sent, self._text_path)
        if not _are(str, self._texts):
            raise _UnlikeError

    def template(self, known: Mapping[Path, SlotKind]) -> EventTemplate:
        # An id that has settled would pass for a copied value, so it is not carried over.
        candidates = (self._text_path, *(path for path, kind in known.items() if kind is not SlotKind.REPLACED))
        still_there = (path for path in candidates if _ABSENT not in _both(self._received, path))
        kinds = dict(map(self._classify, (*_differences(*self._received, ()), *still_there)))
        if SlotKind.TEXT not in kinds.values():
            raise _UnlikeError
        upstream = EventLayout(self._later.raw, list(kinds))
        is_rewritten = self._later.written != self._later.raw
        rewriter = Rewriter(self._later.written, self._sources(kinds), upstream) if is_rewritten else None
        return EventTemplate(self._later, kinds, upstream, rewriter)

    def _sources(self, kinds: Mapping[Path, SlotKind]) -> dict[Path, Path | None]:
        """For each value that changes in the client's event, where the upstream's has it. A counter has no source."""
        text = next(path for path, kind in kinds.items() if kind is SlotKind.TEXT)
        copied = [path for path, kind in kinds.items() if kind is not SlotKind.STEPPING and self._is_copied(path)]
        others = (path for path in _differences(*self._sent, ()) if len(path) == 1 and path not in copied)
        counters = [path for path in others if _steps(_both(self._sent, path))]
        return {self._text_path: text, **{path: path for path in copied}, **dict.fromkeys(counters[:1])}

    def _classify(self, path: Path) -> tuple[Path, SlotKind]:
        """The slot that admits a difference at `path`."""
        values, holder = _both(self._received, path), self._text_path[:-1]
        if path == self._text_path or (holder and path[: len(holder)] == holder):
            if values == self._texts:
                return path, SlotKind.TEXT
            if path[:-1] == holder and _are(int, values) and self._is_copied(path):
                return path, SlotKind.COPIED
            raise _UnlikeError
        branch = self._branch(path)
        if self._is_copied(branch):
            rises = len(path) == 1 and _are(int, values) and values[0] < values[1]
            return branch, SlotKind.RISING if rises else SlotKind.COPIED
        if len(path) == 1 and _steps(values) and _steps(_both(self._sent, path)):
            return path, SlotKind.STEPPING
        if _both(self._sent, branch) == (_ABSENT, _ABSENT) and all(type(value) in (int, float) for value in values):
            return path, SlotKind.DROPPED
        sent = _both(self._sent, path)
        if len(path) == 1 and _are(str, (*values, *sent)) and sent[0] == sent[1] not in values:
            return path, SlotKind.REPLACED
        raise _UnlikeError

    def _branch(self, path: Path) -> Path:
        """The member at which `path` leaves the way to the text."""
        for length, (step, towards_text) in enumerate(zip(path, self._text_path, strict=False), 1):
            if step != towards_text and isinstance(step, str):
                return path[:length]
            if step != towards_text:  # Another choice, or another call.
                break
        raise _UnlikeError

    def _is_copied(self, path: Path) -> bool:
        return _both(self._received, path) == _both(self._sent, path)


def _are(kind: type, values: tuple[Any, ...]) -> bool:
    return all(type(value) is kind for value in values)


def _steps(values: tuple[Any, Any]) -> bool:
    return _are(int, values) and bool(values[1] == values[0] + 1)


def _both(pair: tuple[Any, Any], path: Path) -> tuple[Any, Any]:
    return _at(pair[0], path), _at(pair[1], path)


def _at(value: Any, path: Path) -> Any:
    for step in path:
        value = _members(value).get(step, _ABSENT)
    return value


def _members(value: Any) -> dict[Any, Any]:
    return value if isinstance(value, dict) else dict(enumerate(value)) if isinstance(value, list) else {}


def _differences(one: Any, other: Any, path: Path) -> Iterator[Path]:
    """The places at which two values differ. Containers with other members differ as a whole."""
    if one == other:
        return
    ours, theirs = _members(one), _members(other)
    if not ours or ours.keys() != theirs.keys():
        yield path
        return
    for step, member in ours.items():
        yield from _differences(member, theirs[step], (*path, step))


def _path_of(wanted: object, root: Any) -> Path:
    pending: list[tuple[Path, Any]] = [((), root)]
    while pending:
        path, value = pending.pop()
        if value is wanted:
            return path
        pending += (((*path, step), member) for step, member in _members(value).items())
    raise _UnlikeError
