"""Tells what a frame is: an event, a comment, the end marker, a keep-alive in disguise, or damage."""

import json
import re

from .. import jsontext, limits
from ..core import Event, ReplyMachine
from ..rules import Rule
from ..wire import sse
from ..wire.frames import Frame
from .faults import damage, reported

# Servers written in Python send `-Infinity` as a log probability, and clients do not mind.
_EVENT_DECODER = json.JSONDecoder()
KEEP_ALIVE_WORD = re.compile(r"p[io]ng|keep[-_ ]?alive|heartbeat", re.IGNORECASE)
# Only what surely holds nothing: any other data could be the remains of an event, or an error.
_KEEP_ALIVE_DATA = re.compile(
    rf"""\s*+(?:null|:[^"{{}}]*|["\[]?(?:{KEEP_ALIVE_WORD.pattern}|[a-z ]*processing)[]"]?)?\s*""", re.IGNORECASE
)


def read_frame(frame: Frame, machine: ReplyMachine) -> Event:
    """Give the frame to the machine as what it is, and return its event. Raises LimitError."""
    event, data = Event(machine.workspace.changes.now, {}, frame.raw, frame.name, frame.flaw), frame.data
    if data is None:
        machine.read_comment(event)
        return event
    limits.check_event_size(len(data))
    try:
        value = jsontext.loads(data.decode(), _EVENT_DECODER)
    except ValueError:
        value = None
    if type(value) is dict:
        event.data = value
        machine.read(event)
    elif data.strip() == sse.DONE:
        machine.read_end_marker(event)
    else:
        _salvage(event, data, machine)
    return event


def _salvage(event: Event, data: bytes, machine: ReplyMachine) -> None:
    changes, text = machine.workspace.changes, data.decode(errors="replace")
    name = (event.name or b"").decode(errors="replace")
    if name == "error":
        machine.read_unreadable(event, reported({"error": text or "The upstream reported an error."}, None))
    elif KEEP_ALIVE_WORD.fullmatch(name) or _KEEP_ALIVE_DATA.fullmatch(text):
        rule = Rule.CHUNK_SHAPE if text == "null" else Rule.SSE_FRAMING
        changes.drop(event, rule if text else event.flaw or rule)
    elif (value := jsontext.object_in(text, jsontext.LENIENT)) is None:
        machine.read_unreadable(event, damage(text).failure)
    else:
        event.data, event.flaw = value, Rule.SSE_FRAMING if text.encode() == data else Rule.INVALID_UTF8
        machine.read(event)
