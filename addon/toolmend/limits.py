"""The sizes past which a reply is refused. Each is far above what a model produces."""

MIB = 1 << 20

EVENT_BYTES = 32 * MIB  # A Responses stream repeats the whole reply, images included, in its last event.
HELD_BYTES = 128 * MIB  # One megabyte of arguments, a token an event, is about 60 MiB on the wire.
REPLY_BYTES = 512 * MIB  # After decompression.
EXPANDED_BYTES = 32 * MIB  # What 64 KiB of a compressed body may grow to.
CAPTURE_BYTES = 64 * MIB  # For each side. Only the recording stops.
FILE_BYTES = 1024 * MIB  # That `toolmend check` reads.
CALLS = 1024
PARTS = 8192  # Choices, content blocks or output items in one reply.
JSON_DEPTH = 128
SCHEMA_DEPTH = 32  # References and combinators followed for one value. Past it, the value gets no typing.
MEMORY_BYTES = 32 * MIB  # Of reasoning and signatures kept for later turns.
MEMORY_SECONDS = 12 * 3600  # Since an entry was last needed.


class LimitError(Exception):
    """Input is past one of the limits above."""

    def __init__(self, what: str, limit: int) -> None:
        amount = f"{limit // MIB} MiB" if limit >= MIB else str(limit)
        super().__init__(f"the limit on {what} is {amount}")
        self.refusal = f"toolmend refused the upstream's reply: {self}."


def check_calls(count: int) -> None:
    if count > CALLS:
        raise LimitError("calls in one reply", CALLS)


def check_reply_size(size: int) -> None:
    if size > REPLY_BYTES:
        raise LimitError("one reply", REPLY_BYTES)


def check_event_size(size: int) -> None:
    if size > EVENT_BYTES:
        raise LimitError("one event", EVENT_BYTES)
