"""Fixes the requests that a server refuses, and remembers what that server needs.

`fixer` is the way in. `refusal` reads an error, `table` says which error points at which fix, and `diagnosis` chooses
among them. `fixes` holds the changes. Each is written once, over a `draft` whose `layouts` hide the protocol.
"""

from .diagnosis import is_context_full
from .fixer import Outgoing, RequestFixer, Scope

__all__ = ["Outgoing", "RequestFixer", "Scope", "is_context_full"]
