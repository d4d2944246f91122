"""Reads replies as people capture them: from curl, with or without headers, or pasted from a log.

What the capturing did to the bytes is undone, so that the server is not blamed for it. What is no longer the
server's bytes at all is refused.
"""

import ast
import json
import re
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from .. import jsontext, limits
from ..jsontext import Json, as_text
from ..protocols import PROTOCOLS, Protocol
from ..wire import body, sse
from ..wire.ndjson import NDJSON
from .record import FormatError

_HOW_TO_CAPTURE = "Capture the bytes with `curl -sN URL --json @request.json`, or with `toolmend serve URL -- -w FILE`"
_LOST_FRAMING = "The events have no blank lines between them, which is put down to the capture. `curl -i` would tell."

_STATUS = re.compile(r"^(?:< )?HTTP/[\d.]+ (\d{3})", re.MULTILINE)
_CURL_CHATTER = re.compile(r"\n(?:[*<>] (?!data:|event:|\{).*|[<>]|[{}] \[\d+ bytes data\])$", re.MULTILINE)
# curl rewrites one line of twelve columns, wherever the body has got to, and ends the line at last.
_METER_SIZE, _METER_TIME = r" +[\d.]+[kMGT]?", r" +(?:[-\d]+:[-\d]{2}:[-\d]{2})"
_METER = rf"\r *\d+(?:{_METER_SIZE}){{7}}(?:{_METER_TIME}){{3}} [ \d.]{{4}}[\dkMGT]"
_METERS = re.compile(rf"{_METER}(?:\r?\n(?![^\r]*+{_METER}))?")
_FIRST_FIELD = re.compile(r"^(.*?)(?<![\w-])(?:data: ?[{\[]|event: ?[\w.]+(?:[ \t]*$|\\[rn]))", re.MULTILINE)
_LOGGED_FIELD = re.compile(r"(?<![\w-])(?:data|event):.*")
_PYTHON_STRING = re.compile(r"""b?(['"])(?:data|event):.*\1""")
_PYTHON_LINE = re.compile(r"""b?(['"])\{".*\1""")
_FIELD_LINE = re.compile(r"\s*(?:data:|event:|id:|retry:|:|\{)")
_DOCUMENT = re.compile(r"^[ \t]*\{", re.MULTILINE)
_PARSED_EVENT = re.compile(
    r"""\{'\w+': |\b[A-Z]\w+(?:Chunk|Event|Completion|Message|Response)\(\w+=|Generated packet"""
)
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_HEADERS_LENGTH = 1 << 16
_BINARY = re.compile(r"[\x00-\x08]")

_OPENING = re.compile(r'"role": ?"assistant"|"type": ?"(?:message_start|response\.created)"')
_ENDING = re.compile(
    r'^data: ?(?:\[DONE\]|.*"type": ?"(?:message_stop|response\.(?:completed|incomplete|failed))".*)\n+', re.MULTILINE
)
_LAST_LINE = re.compile(r'"done": ?true(?!.*"done": ?false)')
_REPLY_ID = re.compile(r'(?:^data: ?|"(?:message|response)": ?)\{"id": ?"([^"]+)"', re.MULTILINE)


@dataclass(frozen=True)
class Capture:
    protocol: Protocol
    body: bytes
    status: int
    remarks: tuple[str, ...] = ()


def decode(data: bytes) -> str:
    """Text in UTF-8 or, as PowerShell saves it, UTF-16, with LF line ends and without curl's progress meter."""
    try:
        text = data.decode(json.detect_encoding(data), "surrogateescape")
    except UnicodeError:
        raise FormatError("it is not text in UTF-8 or UTF-16") from None
    return re.sub(r"(?<!\r)\r++\n|\r", "\n", _METERS.sub("", text))


def read_captures(text: str) -> list[Capture]:
    """Each reply in the text. Raises FormatError."""
    if not text.strip():
        raise FormatError("it is empty")
    text = _COLOURS.sub("", text)
    statuses = _STATUS.findall(text, 0, _HEADERS_LENGTH)
    status = int(statuses[-1]) if statuses else 200
    text = _CURL_CHATTER.sub("", "\n" + text)
    field = _FIRST_FIELD.search(text)
    remarks: tuple[str, ...] = ()
    if not field and status < 300 and _is_parsed(text):
        raise FormatError(f"it holds events as a program parsed them, and not the server's bytes. {_HOW_TO_CAPTURE}")
    if lines := _json_lines(text):
        replies = _separated_lines(lines)
    elif document := _DOCUMENT.search(text, 0, field.end() if field else len(text)):
        replies = _documents(text[document.start() :])
    elif field and field[1].strip():
        replies = _separated(_from_log(text[field.start() :]))
        if any(map(_is_mixed, replies)):
            raise FormatError(f"it holds replies that ran at once, with their events mixed. {_HOW_TO_CAPTURE}")
    elif field and not statuses and _has_lost_framing(text[field.start() :]):
        replies, remarks = _separated(_from_log(text[field.start() :])), (_LOST_FRAMING,)
    elif field:
        replies = [_from_stream(reply) for reply in _separated(textwrap.dedent(text[field.start() :]))]
    elif status >= 300:
        replies = [text.rpartition("\n\n")[2]]
    elif _BINARY.search(text):
        raise FormatError("it is binary; if it is compressed, capture it with curl --compressed")
    else:
        raise FormatError("it holds no `data:` event and no JSON reply")
    bodies = (reply.encode(errors="surrogateescape") for reply in replies)
    return [Capture(_protocol_of(each, status), each, status, remarks) for each in bodies]


def _is_parsed(text: str) -> bool:
    """Python's spelling of an event, or LM Studio's, where the server's own JSON would have begun."""
    found = _PARSED_EVENT.search(text)
    return found is not None and '{"' not in text[: found.start()] and '": ' not in text[: found.start()]


def _has_lost_framing(text: str) -> bool:
    """`iter_lines` and its like drop every blank line, which few servers do."""
    return not re.search(r"\n\s*\n", text.strip()) and text.count("data:") > 1


def _json_lines(text: str) -> list[str]:
    """The lines of one of Ollama's streams, without any prefix of a log's. Empty if the text holds none."""
    if '"done":' not in text:
        return []
    lines = []
    for line in text.split("\n"):
        quoted, start = _PYTHON_LINE.search(line), line.find('{"')
        if quoted and quoted.start() < start:
            lines += _unquote(quoted[0]).strip().split("\n")
        elif start >= 0 and "data:" not in line[:start]:
            lines.append(line[start:].rstrip())
    is_stream = any("done" in (body.readable_object(line.encode(errors="replace")) or ()) for line in lines[:5])
    return [line for line in lines if not _is_other_json(line)] if is_stream else []


def _is_other_json(line: str) -> bool:
    """Such as the request, or a log's own record."""
    fields = body.readable_object(line.encode(errors="replace"))
    return fields is not None and not (fields.keys() & {"done", "error"} or jsontext.as_object(fields.get("message")))


def _separated_lines(lines: list[str]) -> list[str]:
    replies: list[list[str]] = [[]]
    for line in lines:
        replies[-1].append(line + "\n")
        if _LAST_LINE.search(line):
            replies.append([])
    return ["".join(reply) for reply in replies if reply]


def _documents(text: str) -> list[str]:
    """One plain reply, or several after one another."""
    text = text[: text.rfind("}") + 1 or None].strip()
    documents: list[str] = []
    start = 0
    while 0 <= start < len(text):
        try:
            event, end = jsontext.LENIENT.raw_decode(text, start)
        except (ValueError, RecursionError):
            return [text]
        if _is_stream_event(event) and text.find("{", end) >= 0:
            raise FormatError(f"it holds a stream's events without their framing. {_HOW_TO_CAPTURE}")
        documents.append(text[start:end])
        start = text.find("{", end)
    return documents


def _is_stream_event(event: Json) -> bool:
    is_chunk = any(
        "delta" in choice and "message" not in choice for choice in jsontext.as_objects(event.get("choices"))
    )
    is_line = event.get("done") is False
    return is_chunk or is_line or as_text(event.get("type")).startswith(("message_", "content_block_", "response."))


def _separated(stream: str) -> list[str]:
    """A reply ends at its last event, if a new one then opens. Anything else after it is the server's own fault."""
    replies: list[str] = []
    for part in _cut_after_last_events(stream):
        if replies and not _OPENING.search(part):
            replies[-1] += part
        else:
            replies.append(part)
    return [reply[field.start() :] if (field := _FIRST_FIELD.search(reply)) else reply for reply in replies]


def _is_mixed(reply: str) -> bool:
    """A busy server's log has several replies open at once, and so ends several times under several ids."""
    return len(_ENDING.findall(reply)) > 1 and len(set(_REPLY_ID.findall(reply))) > 1


def _cut_after_last_events(stream: str) -> Iterator[str]:
    start = 0
    for last in _ENDING.finditer(stream):
        yield stream[start : last.end()]
        start = last.end()
    yield stream[start:]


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
        framing = NDJSON if body.is_document(reply) else sse.SSE
        events = [whole] if whole else list(islice(body.events_in(framing.split(reply)), 50))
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
    raise FormatError("it holds no whole event or reply of chat completions, Messages, Responses or Ollama")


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
    if "done" in event:
        return "ollama"
    if kind.startswith("response.") or "output" in event:
        return "responses"
    return "messages" if kind.startswith(("message", "content_block")) or "stop_reason" in event else None
