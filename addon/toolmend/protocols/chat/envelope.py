"""The envelope that all the chunks of a reply share."""

from ...core import ChangeLog, Event, IdSource
from ...jsontext import Json, as_objects, as_text
from ...rules import Rule
from .document import CHUNK

_ENVELOPE_KEYS = frozenset({"id", "object", "created", "model", "choices"})


class Envelope:
    def __init__(self, changes: ChangeLog, model: str, ids: IdSource) -> None:
        self.id: str | None = None
        self.has_model = False  # The upstream has named it.
        self._changes, self._ids = changes, ids
        self._fields: Json = {"id": "", "object": CHUNK, "created": 0, "model": model}
        self._routine_keys = _ENVELOPE_KEYS

    def mend(self, event: Event) -> None:
        """Give the chunk the reply's id and whatever else it lacks."""
        chunk = event.data
        if self.id is None:
            self._learn(chunk)
        changes_id = bool(chunk.get("id")) and chunk["id"] != self.id
        self._changes.set(event, chunk, "id", self.id, Rule.CHUNK_ID_UNSTABLE if changes_id else Rule.CHUNK_SHAPE)
        self._changes.set(event, chunk, "object", CHUNK, Rule.CHUNK_SHAPE)
        for key, kind in (("created", int), ("model", str)):
            if type(chunk.get(key)) is not kind:
                chunk[key] = self._fields[key]
                self._changes.edited(event, Rule.CHUNK_SHAPE)

    def chunk(self, *choices: Json) -> Json:
        if self.id is None:
            self._learn({})
        return {**self._fields, "choices": list(choices)}

    def says_nothing(self, chunk: Json) -> bool:
        return not any(chunk[key] for key in chunk.keys() - self._routine_keys) and all(
            not any(choice["delta"].values()) and not has_extras(choice) for choice in as_objects(chunk.get("choices"))
        )

    def is_routine(self, chunk: Json) -> bool:
        return self._routine_keys.issuperset(chunk) or self.says_nothing({**chunk, "choices": []})

    def _learn(self, chunk: Json) -> None:
        self.id = self._fields["id"] = as_text(chunk.get("id")) or f"chatcmpl-{self._ids.mint()}"
        self._ids.reply_id = self.id
        self.has_model = bool(chunk.get("model"))
        self._fields["model"] = as_text(chunk.get("model")) or self._fields["model"]
        seconds = str(chunk.get("created")).partition(".")[0]
        self._fields["created"] = int(seconds) if seconds.isdecimal() and len(seconds) < 20 else 0
        self._routine_keys |= {key for key, value in chunk.items() if isinstance(value, str) and key != "type"}


def has_extras(choice: Json) -> bool:
    """Whether a choice holds a finish, log probabilities or anything else beside its delta."""
    return any(value for key, value in choice.items() if key != "index" and key != "delta")
