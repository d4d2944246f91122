"""Requests and replies, in the terms that all protocols share."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .. import jsontext
from ..context import RequestContext
from ..jsontext import Json, as_object, as_objects, as_text

_FEWEST_USEFUL_TOKENS = 16


@dataclass(frozen=True)
class Request:
    body: Json = field(default_factory=dict)  # Empty if the request is not known.
    context: RequestContext = field(default_factory=RequestContext)
    max_tokens: int | None = None
    streams_by_default: bool = False

    @property
    def model(self) -> str:
        return as_text(self.body.get("model"))

    @property
    def streamed(self) -> bool | None:
        """Whether a stream was asked for. None if the request is not known."""
        stream = self.body.get("stream")
        return (self.streams_by_default if stream is None else bool(stream)) if self.body else None

    @property
    def expects_output(self) -> bool:
        """A prefill may already be the whole answer, and a request with next to no tokens only counts its prompt."""
        turns = self.body.get("messages")
        is_prefill = isinstance(turns, list) and any(as_object(last).get("role") == "assistant" for last in turns[-1:])
        return not is_prefill and not self.spent_by(_FEWEST_USEFUL_TOKENS - 1)

    def gist(self) -> bytes:
        """What sets it apart from other requests. Of a list, such as the conversation, only the ends count."""
        ends = {key: [len(items), items[:2], items[-1:]] for key, items in self.body.items() if isinstance(items, list)}
        return jsontext.to_bytes(self.body | ends)

    def spent_by(self, output_tokens: Any) -> bool:
        return type(output_tokens) is int and self.max_tokens is not None and output_tokens >= self.max_tokens


@dataclass(frozen=True)
class ReplyCall:
    id: str
    name: str
    arguments: str


@dataclass
class Reply:
    """A reply as a plain reader puts it together, with no repair."""

    id: str = ""
    text: str = ""
    reasoning: str = ""
    calls: list[ReplyCall] = field(default_factory=list)
    finish: str = ""
    usage: Json = field(default_factory=dict)
    error: str = ""


def texts_in(content: Any) -> Iterator[str]:
    """The texts in content that is a string, a part, or a list of either."""
    pending = [content]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, list):
            pending += reversed(item)
        elif isinstance(item, dict):
            pending += (item.get(key) for key in ("summary", "thinking", "content", "text"))


def text_in(content: Any) -> str:
    return content if isinstance(content, str) else "".join(texts_in(content))


def argument_text(arguments: Any) -> str:
    """Arguments as text, whichever way they were sent."""
    return "" if arguments is None else arguments if isinstance(arguments, str) else jsontext.dumps(arguments)


def is_from_code(call: Json) -> bool:
    """Whether a call was made by a program that runs on the server."""
    return as_object(call.get("caller")).get("type") not in (None, "direct")


def error_message(event: Json) -> str:
    """The message of an event or document that reports an error, in any of the spellings in use."""
    error = event.get("error") or as_object(event.get("base_resp")) or event
    if isinstance(error, dict):
        error = error.get("message") or error.get("msg") or error.get("status_msg") or error.get("detail") or error
    return argument_text(error)


def permitted_names(tool_choice: Any) -> frozenset[str] | None:
    """The tools that `tool_choice` leaves, in any protocol's spelling. None if it leaves all."""
    choice = as_object(tool_choice)
    if "none" in (tool_choice, choice.get("type")):
        return frozenset()
    listed = jsontext.as_objects(as_object(choice.get("allowed_tools") or choice).get("tools")) or [choice]
    names = (as_text(as_object(tool.get("function") or tool.get("custom") or tool).get("name")) for tool in listed)
    return frozenset(filter(None, names)) or None


def messages_with_note(body: Json, text_sent: str, note: str) -> Json:
    """The request with the model's text and a note from the user. Many templates need the roles to alternate."""
    turns = as_objects(body.get("messages"))
    if text_sent.strip():
        turns.append({"role": "assistant", "content": text_sent})
    content = turns[-1].get("content") if turns and turns[-1].get("role") == "user" else None
    if isinstance(content, str):
        turns[-1] = turns[-1] | {"content": f"{content}\n\n{note}"}
    elif isinstance(content, list):
        turns[-1] = turns[-1] | {"content": [*content, {"type": "text", "text": note}]}
    else:
        turns.append({"role": "user", "content": note})
    return body | {"messages": turns}
