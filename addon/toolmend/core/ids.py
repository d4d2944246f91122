"""Call ids that are unique in the conversation."""

import hashlib
import string
from collections.abc import Callable

from ..context import RequestContext
from ..rules import Rule
from .call import Call
from .events import Ledger

_ALPHABET = string.ascii_letters + string.digits
_LENGTH = 9  # Mistral's templates refuse any other shape when the id comes back.


class Ids:
    """Ids are derived from the request and the reply, so that a replay gives the same bytes."""

    def __init__(self, seed: Callable[[], bytes], context: RequestContext, *, replace_reused: bool) -> None:
        self.reply_id = ""
        self._seed, self._context, self._replace_reused = seed, context, replace_reused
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

    def settle(self, call: Call, ledger: Ledger) -> None:
        """Keep the call's id if it is usable, or give it a new one."""
        reused = call.id in self._context.history.call_ids
        if not call.id:
            call.id_rule = Rule.ID_MISSING
        elif call.id in self._taken:
            call.id_rule = Rule.ID_DUPLICATE
        elif reused and (self._replace_reused or call.made):
            call.id_rule = Rule.ID_REUSED
        else:
            if reused:
                ledger.note(Rule.ID_REUSED_KEPT, call.id)
            self._taken.add(call.id)
            return
        call.id = self.mint(call.name, call.arguments[:1000])
        if call.made:
            call.id_rule = None  # The upstream never owed it an id.
