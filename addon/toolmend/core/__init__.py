"""The state machine that every protocol shares. It knows no wire format and no vendor.

A codec hands a `Turn` the text and the argument fragments that it finds, each with the place it
came from. The turn holds them, and later writes what may be sent back into that place.
"""

from .call import Call
from .endings import Failure, Finish, Outcome
from .events import Event, Ledger
from .ids import Ids
from .roster import Roster
from .turn import Policy, Turn

__all__ = ["Call", "Event", "Failure", "Finish", "Ids", "Ledger", "Outcome", "Policy", "Roster", "Turn"]
