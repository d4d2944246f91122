"""The shape that like events share, and what the client gets for each of them."""

import re
from dataclasses import dataclass
from json.decoder import scanstring  # type: ignore[attr-defined]
from operator import itemgetter

from .. import jsontext
from ..core import Ledger
from ..findings import EventRanges
from ..wire import body
from .codec import Inlet

# What may differ between like events: its name, then the bytes before it, in it and after it. Codecs pass
# the last three on whatever their value. The bounds keep an event that fits far below the limit on size.
_SLOTS = {
    "text": (rb'"%b": ?"', rb'[^"\\]{1,999}+"|(?:[^"\\]{1,999}+|\\.){1,999}+"', rb""),
    "number": (rb'"sequence_number": ?', rb"[1-9]\d{0,15}+", rb"[\s,}]"),
    "time": (rb'"created": ?', rb"[1-9]\d{0,15}+", rb"[\s,}]"),
    "padding": (rb'"(?:obfuscation|p)": ?"', rb'\w{0,999}+"', rb""),
    "spaces": (rb"(?<! )", rb" {0,999}+", rb"\}\s*+\Z"),
}
_ANY_SLOT = b"|".join(
    b"%b(?P<%b>%b)(?=%b)" % (before, name.encode(), own, after) for name, (before, own, after) in _SLOTS.items()
)
_LARGEST_SPECIMEN = 2048  # Bytes. A longer pattern takes long to compile.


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
        """For all after the first part. That part is quicker to compare, and usually holds the reply's ids."""
        groups = (b"(?P<%b>%b)" % (name.encode(), _SLOTS[name][1]) for name in self.slots)
        return b"".join(group + re.escape(part) for group, part in zip(groups, self.between[1:], strict=True))

    def form(self) -> bytes:
        """A format for such events. Spaces get no place in it, since a rewritten event has none."""
        holes = [b"", *(b"" if name == "spaces" else b"%b" for name in self.slots)]
        return b"".join(hole + part.replace(b"%", b"%%") for hole, part in zip(holes, self.between, strict=True))

    def follows(self, earlier: "_Cut") -> bool:
        alike = (self.between, list(self.slots)) == (earlier.between, list(earlier.slots))
        return alike and (not self.number or self.number == earlier.number + 1)


@dataclass(frozen=True)
class Specimen:
    """What the codec made of one event."""

    upstream: _Cut
    client: _Cut
    journal: set[EventRanges]  # The ledger's lists that the event was entered in: its findings, and the origins.
    inlet: Inlet

    @classmethod
    def of(cls, raw: bytes, written: bytes, journal: set[EventRanges], inlet: Inlet) -> "Specimen | None":
        upstream = _Cut.of(raw, inlet.key) if len(raw) <= _LARGEST_SPECIMEN else None
        client = upstream if written == raw or not upstream else _Cut.of(written, inlet.key)
        if not (upstream and client and upstream.text == client.text == inlet.text):
            return None
        copied = {name: value for name, value in client.slots.items() if name in ("time", "padding")}
        return cls(upstream, client, journal, inlet) if copied.items() <= upstream.slots.items() else None

    def follows(self, earlier: "Specimen") -> bool:
        return (
            self.journal == earlier.journal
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
        self.journal, self._ledger = specimen.journal, ledger
        self._take, self._log = specimen.inlet.take, specimen.inlet.log
        self.casts = 0
        self._unsettled: list[str] = []
        self._head, self._head_size = upstream.between[0], len(upstream.between[0])
        self._match_rest = re.compile(upstream.pattern()).fullmatch
        self._numbered = bool(upstream.number)
        self._number = upstream.number + 1  # That of the first event that is not settled.
        self._shift = client.number - upstream.number
        self._form = b"" if client is upstream else client.form()
        places = {name: place for place, name in enumerate(upstream.slots)} | {"text": -2, "number": -1}
        self._fill = itemgetter(*(places[name] for name in client.slots if name != "spaces"))

    def cast(self, raw: bytes) -> bytes:
        """What the client gets for `raw`, if that is one whole event that fits and can pass. Otherwise nothing."""
        if not (match := self._fit(raw)):
            return b""
        try:
            text = scanstring(match["text"].decode(), 0)[0]
        except ValueError:
            return b""
        if not self._take(text):
            return b""
        if self._form:
            is_plain = len(spelling := match["text"]) == len(text) + 1  # ASCII with no escape, and the closing quote.
            spelling = spelling if is_plain else jsontext.to_bytes(text)[1:]
            number = b"%d" % (self._number + len(self._unsettled) + self._shift)
            raw = self._form % self._fill((*match.groups(), spelling, number))
        self._unsettled.append(text)
        return raw

    def settle(self) -> None:
        """Tell the ledger and the codec of the events that were cast."""
        if texts := self._unsettled:
            first, count = self._ledger.now, len(texts)
            self._unsettled, self._ledger.now = [], first + count
            self._number += count
            self.casts += count
            for numbers in self.journal:
                numbers.add(first, count)
            if self._log:
                self._log(texts)

    def keep_in_step(self, raw: bytes) -> bool:
        """Count an event that the codec has read instead. Returns whether it has this shape."""
        fits = self._fit(raw) is not None
        self._number += fits
        return fits

    def _fit(self, raw: bytes) -> re.Match[bytes] | None:
        match = self._match_rest(raw, self._head_size) if raw.startswith(self._head) else None
        if self._numbered and match and int(match["number"]) != self._number + len(self._unsettled):
            return None
        return match
