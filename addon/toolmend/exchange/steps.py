"""What an exchange tells its transport to do. Bytes are a step too: the next piece of the client's body."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Head:
    """What matters here of a reply's status line and headers."""

    status: int
    content_type: str = ""
    encoding: str = ""
    final: bool = False  # The client should not send the request again.
    original: object = None  # The transport's own form of an upstream's head, with all other headers.


@dataclass(frozen=True)
class Ask:
    """Send the request to the upstream with this body, and drop any earlier try."""

    body: bytes


@dataclass(frozen=True)
class Open:
    """Send the client a head. Pieces of the body follow, and then `End` or `Break`."""

    head: Head
    rewritten: bool  # The body's size may differ from the upstream's.


@dataclass(frozen=True)
class End:
    """End the client's body."""


@dataclass(frozen=True)
class Break:
    """Break the client's connection."""

    reason: str


@dataclass(frozen=True)
class Answer:
    """Send the client a whole reply."""

    head: Head
    body: bytes


type Step = bytes | Ask | Open | End | Break | Answer
