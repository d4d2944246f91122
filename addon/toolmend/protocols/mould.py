"""The shape that like events share, and what the client gets for each of them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from json.decoder import scanstring  # type: ignore[attr-defined]
from operator import itemgetter

from ..core import Ledger
from ..findings import Numbers
from . import body
from .codec import Passage

# What may differ between like events: its name, the bytes before it, and its own. No codec reads the last three.
_SLOTS = {
    "text": (rb'"%b": ?"', rb'(?:[^"\\]++|\\.)++"'),
    "number": (rb'"sequence_number": ?', rb"[1-9]\d{0,15}+(?=[\s,}])"),
    "time": (rb'"created": ?', rb"[1-9]\d{0,15}+(?=[\s,}])"),
    "padding": (rb'"(?:obfuscation|p)": ?"', rb'\w*+"'),
    "spaces": (rb"(?<! )", rb" *+(?=\}\s*+\Z)"),
}
_ANY_SLOT = b"|".join(b"%b(?P<%b>%b)" % (lead, name.encode(), own) for name, (lead, own) in _SLOTS.items())


@dataclass(frozen=True)
class _Cut:
    """An event's bytes, cut at its slots."""

    between: list[bytes]
    slots: dict[str, bytes]

    @classmethod
    def of(cls, raw: bytes, key: str) -> "_Cut | None":
        between, slots, at = [], {}, 0
        for match in re.finditer(_ANY_SLOT % key.encode(), raw):
            if (name := str(match.lastgroup)) in slots:
                return None
            between.append(raw[at : match.start(name)])
            slots[name], at = match[name], match.end()
        return cls([*between, raw[at:]], slots) if "text" in slots else None

    @property
    def number(self) -> int:
        """Its sequence number, or 0."""
        return int(self.slots.get("number", 0))

    @property
    def text(self) -> object:
        return (body.readable_object(b'{"":"%b}' % self.slots["text"]) or {}).get("")

    def pattern(self) -> bytes:
        groups = [b"(?P<%b>%b)" % (name.encode(), _SLOTS[name][1]) for name in self.slots]
        return self._with(groups, re.escape)

    def form(self) -> bytes:
        """A format for such events. Spaces get no place in it, since a rewritten event has none."""
        holes = [b"" if name == "spaces" else b"%b" for name in self.slots]
        return self._with(holes, lambda part: part.replace(b"%", b"%%"))

    def follows(self, earlier: "_Cut") -> bool:
        alike = (self.between, list(self.slots)) == (earlier.between, list(earlier.slots))
        return alike and (not self.number or self.number == earlier.number + 1)

    def _with(self, fillings: list[bytes], escape: Callable[[bytes], bytes]) -> bytes:
        return b"".join(escape(part) + filling for part, filling in zip(self.between, [*fillings, b""], strict=True))


@dataclass(frozen=True)
class Specimen:
    """What the codec made of one event."""

    upstream: _Cut
    client: _Cut
    notes: set[Numbers]  # The lists that the event was entered in.
    passage: Passage

    @classmethod
    def of(cls, raw: bytes, written: bytes, notes: set[Numbers], passage: Passage) -> "Specimen | None":
        upstream = _Cut.of(raw, passage.key)
        client = upstream if written == raw else _Cut.of(written, passage.key)
        if not (upstream and client and upstream.text == passage.text):
            return None
        copied = {name: value for name, value in client.slots.items() if name not in ("number", "spaces")}
        return cls(upstream, client, notes, passage) if copied.items() <= upstream.slots.items() else None

    def follows(self, earlier: "Specimen") -> bool:
        return (
            self.notes == earlier.notes
            and self.upstream.follows(earlier.upstream)
            and self.client.follows(earlier.client)
        )


class Mould:
    """Treats the events that follow a specimen as the codec treated that.

    Between socket calls Python runs several times slower than in a loop, so `cast` does the least it
    can, and leaves the counting and logging to `settle`.
    """

    def __init__(self, specimen: Specimen, ledger: Ledger) -> None:
        upstream, client = specimen.upstream, specimen.client
        self.notes, self._ledger = specimen.notes, ledger
        self._take, self._log = specimen.passage.take, specimen.passage.log
        self._unsettled: list[str] = []
        self._fit = re.compile(upstream.pattern()).fullmatch
        self._numbered = bool(upstream.number)
        self._number = upstream.number + 1  # That of the first event that is not settled.
        self._shift = client.number - upstream.number
        self._form = b"" if client is upstream else client.form()
        places = {name: place for place, name in enumerate(upstream.slots)} | {"number": -1}
        self._fill = itemgetter(*(places[name] for name in client.slots if name != "spaces"))

    def cast(self, raw: bytes) -> bytes:
        """What the client gets for `raw`, if that is one whole event that fits and can pass. Otherwise nothing."""
        if not (match := self._fit(raw)) or (self._numbered and not self._is_in_step(match)):
            return b""
        try:
            text = scanstring(match["text"].decode(), 0)[0]
        except ValueError:
            return b""
        if not self._take(text):
            return b""
        if self._form:
            number = b"%d" % (self._number + len(self._unsettled) + self._shift)
            raw = self._form % self._fill((*match.groups(), number))
        self._unsettled.append(text)
        return raw

    def settle(self) -> int:
        """Enter the events that were cast in the books. Returns how many there were."""
        texts, self._unsettled = self._unsettled, []
        if count := len(texts):
            first = self._ledger.now
            self._ledger.now, self._number = first + count, self._number + count
            for numbers in self.notes:
                numbers.add(first, count)
            if self._log:
                self._log(texts)
        return count

    def skip(self, raw: bytes) -> bool:
        """Keep count of an event that the codec has read instead. Returns whether it has this shape."""
        fits = (match := self._fit(raw)) is not None and (not self._numbered or self._is_in_step(match))
        self._number += fits
        return fits

    def _is_in_step(self, match: re.Match[bytes]) -> bool:
        return int(match["number"]) == self._number + len(self._unsettled)
