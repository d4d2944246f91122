"""Reads a reply as people capture one: from curl, with or without headers, or pasted from a log."""

import ast
import json
import re
import textwrap
import warnings
from dataclasses import dataclass
from itertools import islice

from .. import limits
from ..jsontext import Json, as_text
from ..protocols import PROTOCOLS, Protocol
from ..wire import body, sse
from .record import FormatError

_STATUS = re.compile(r"^(?:< )?HTTP/[\d.]+ (\d{3})", re.MULTILINE)
_CURL_CHATTER = re.compile(r"\n(?:[*<>] (?!data:|event:).*|[<>]|[{}] \[\d+ bytes data\])$", re.MULTILINE)
_FIRST_FIELD = re.compile(r"^(.*?)(?<![\w-])(?:data: ?[{\[]|event: ?[\w.]+(?:$|\\[rn]))", re.MULTILINE)
_LOGGED_FIELD = re.compile(r"(?<![\w-])(?:data|event):.*")
_PYTHON_STRING = re.compile(r"""b?(['"])(?:data|event):.*\1""")
_FIELD_LINE = re.compile(r"\s*(?:data:|event:|id:|retry:|:|\{)")
_DOCUMENT = re.compile(r"^[ \t]*\{", re.MULTILINE)
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_HEADERS_LENGTH = 1 << 16
_BINARY = re.compile(r"[\x00-\x08]")


@dataclass(frozen=True)
class Capture:
    protocol: Protocol
    body: bytes
    status: int


def decode(data: bytes) -> str:
    """Text in UTF-8 or, as PowerShell saves it, UTF-16, with LF line ends."""
    try:
        text = data.decode(json.detect_encoding(data), "surrogateescape")
    except UnicodeError:
        raise FormatError("it is not text in UTF-8 or UTF-16") from None
    return re.sub(r"\r\r*\n?", "\n", text)


def read_capture(text: str) -> Capture:
    if not text.strip():
        raise FormatError("it is empty")
    text = _COLOURS.sub("", text)
    statuses = _STATUS.findall(text, 0, _HEADERS_LENGTH)
    status = int(statuses[-1]) if statuses else 200
    text = _CURL_CHATTER.sub("", "\n" + text)
    field = _FIRST_FIELD.search(text)
    if document := _DOCUMENT.search(text, 0, field.end() if field else len(text)):
        reply = text[document.start() : text.rfind("}") + 1 or None].strip()
    elif field and field[1].strip():
        reply = _from_log(text[field.start() :])
    elif field:
        reply = _from_stream(text[field.start() :])
    elif status >= 300:
        reply = text.rpartition("\n\n")[2]
    elif _BINARY.search(text):
        raise FormatError("it is binary; if it is compressed, capture it with curl --compressed")
    else:
        raise FormatError("it holds no `data:` event and no JSON reply")
    raw = reply.encode(errors="surrogateescape")
    return Capture(_protocol_of(raw, status), raw, status)


def _from_stream(text: str) -> str:
    """Keep the framing, which may be the fault, but not what an editor or a terminal put round it."""
    lines = text.split("\n")
    while lines and not _FIELD_LINE.match(lines[-1]):
        lines.pop()
    stream = textwrap.dedent("\n".join(line.rstrip(" \t") for line in lines))
    return re.sub(r"\n\n\n+", "\n\n", stream) + "\n\n"


def _from_log(text: str) -> str:
    """A log shows each line behind a prefix and loses the blank ones, so the framing is made anew."""
    fields: list[str] = []
    for line in text.split("\n"):
        quoted, bare = _PYTHON_STRING.search(line), _LOGGED_FIELD.search(line)
        if quoted and bare and quoted.start() < bare.start():
            fields += filter(None, _unquote(quoted[0]).replace("\r", "").split("\n"))
        elif bare:
            fields.append(bare[0].rstrip())
    return "".join(field + ("\n\n" if field.startswith("data:") else "\n") for field in fields)


def _unquote(literal: str) -> str:
    try:
        with warnings.catch_warnings(action="error"):
            value = ast.literal_eval(literal)
    except (SyntaxError, ValueError):
        raise FormatError(f"a logged event is cut or badly quoted: {literal[:60]}") from None
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)


def _protocol_of(reply: bytes, status: int) -> Protocol:
    try:
        whole = body.read_object(reply) if body.is_document(reply) else None
        events = [whole] if whole else list(islice(body.events_in(sse.split(reply)), 50))
    except limits.LimitError as error:
        raise FormatError(str(error)) from None
    if name := next(filter(None, map(_spoken_by, events)), None):
        return PROTOCOLS[name]
    if status >= 300 or any(event.get("error") for event in events):
        return PROTOCOLS["chat"]
    if whole and ("messages" in whole or "input" in whole):
        raise FormatError("it is a request; give the reply as FILE, and this with --request")
    if body.is_document(reply) and not events:
        raise FormatError(f"its JSON does not parse: {_syntax_error(reply)}")
    raise FormatError("it holds no whole event or reply of chat completions, Messages or Responses")


def _syntax_error(document: bytes) -> str:
    try:
        json.loads(document.decode(errors="replace"), strict=False)
    except ValueError as error:
        return str(error)
    return "it is an empty object"


def _spoken_by(event: Json) -> str | None:
    kind = as_text(event.get("type"))
    if "choices" in event:
        return "chat"
    if kind.startswith("response.") or "output" in event:
        return "responses"
    return "messages" if kind.startswith(("message", "content_block")) or "stop_reason" in event else None
