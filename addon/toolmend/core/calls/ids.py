"""Call ids that are unique in the conversation."""

import hashlib
import string
from collections.abc import Callable
from dataclasses import replace

from ...context import RequestContext
from ...rules import Rule
from ..changes import ChangeLog
from .received import CallHeader

_ALPHABET = string.ascii_letters + string.digits
_LENGTH = 9  # Mistral's templates refuse any other shape when the id comes back.


class IdSource:
    """Ids are derived from the request and the reply, so that a replay gives the same bytes."""

    def __init__(
        self,
        seed: Callable[[], bytes],
        context: RequestContext,
        changes: ChangeLog,
        *,
        replace_reused: bool,
        required: bool,
    ) -> None:
        self.reply_id = ""
        self._seed, self._context, self._changes = seed, context, changes
        self._replace_reused, self._required = replace_reused, required
        self._request_digest = b""
        self._taken: set[str] = set()

    def mint(self, *about: str) -> str:
        self._request_digest = self._request_digest or hashlib.sha256(self._seed()).digest()
        digest = self._request_digest + ascii((self.reply_id, len(self._taken), *about)).encode()
        while True:
            digest = hashlib.sha256(digest).digest()
            minted = "".join(_ALPHABET[byte % len(_ALPHABET)] for byte in digest[:_LENGTH])
            if minted not in self._taken and minted not in self._context.history.call_ids:
                self._taken.add(minted)
                return minted

    def settle(self, header: CallHeader, arguments: str, *, made: bool) -> CallHeader:
        """The header with its own id if that is usable, or else with a new one."""
        if not header.id and not self._required:
            return header
        reused = header.id in self._context.history.call_ids
        if not header.id:
            rule = Rule.ID_MISSING
        elif header.id in self._taken:
            rule = Rule.ID_DUPLICATE
        elif reused and (self._replace_reused or made):
            rule = Rule.ID_REUSED
        else:
            if reused:
                self._changes.note(Rule.ID_REUSED_KEPT, header.id)
            self._taken.add(header.id)
            return header
        # The upstream never owed an id to a call that toolmend made.
        return replace(header, id=self.mint(header.name, arguments[:1000]), id_rule=None if made else rule)
