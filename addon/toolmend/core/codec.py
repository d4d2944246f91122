"""What a protocol gives the core: a reader of the upstream's events, and a writer of the client's."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ..rules import Rule
from .choice import ChoiceState
from .endings import Ending, Failure, Outcome
from .events import Event
from .failures import Continuation
from .finished import FinishedTurn


class ReplyReader(ABC):
    """Mends each event, queues it, and feeds its text and arguments to a choice.

    Once the upstream has said all, a method returns an ending for each choice. If the reply cannot go
    on, it raises ReplyError.
    """

    choices: list[ChoiceState]

    @property
    @abstractmethod
    def output_tokens(self) -> int:
        """As far as the upstream has counted them."""

    @property
    def is_stateful(self) -> bool:
        """Whether the server keeps the reply, and the client may refer to it."""
        return False

    def only_choice(self) -> ChoiceState:
        return self.choices[0]

    @abstractmethod
    def read(self, event: Event) -> Sequence[Ending] | None: ...

    @abstractmethod
    def read_end_marker(self, event: Event) -> Sequence[Ending]:
        """Read `[DONE]`, which shows that the upstream stopped on purpose."""

    @abstractmethod
    def read_end_of_body(self) -> Sequence[Ending]: ...

    @abstractmethod
    def read_late(self, event: Event) -> None:
        """Read an event that follows the ending."""


class ReplyWriter(ABC):
    """Makes the events and edits that depend on the core's decisions."""

    @abstractmethod
    def prepare(self, event: Event) -> None:
        """Make the last edits to an event, now that all before it have left. Dropped events come here too."""

    @abstractmethod
    def write_ending(self, outcomes: Sequence[Outcome]) -> None:
        """Put each choice's checked calls and its finish among the held events."""

    @abstractmethod
    def withdraw(self, rule: Rule) -> None:
        """Take every call, and the upstream's finish, out of the held events."""

    @abstractmethod
    def write_error(self, failure: Failure) -> None: ...

    @abstractmethod
    def write_continuation(self, continuation: Continuation) -> None:
        """After `withdraw`: close what is open, and end the reply with other content."""

    @abstractmethod
    def finished_turns(self, outcomes: Sequence[Outcome]) -> list[FinishedTurn]: ...

    @abstractmethod
    def keep_alive(self) -> Event:
        """An event that says nothing, to go ahead of all that are held."""

    @abstractmethod
    def can_merge(self, head: Event, last: Event) -> bool:
        """Whether two held events say nothing but their text, so that one event could say both."""
