"""Short ways to write a chat reply."""

from typing import Any

from ...jsontext import Json
from ..events import calls, chunk, fragment, header
from ..sample import DONE, Sample

LS, PWD = '{"command":"ls"}', '{"command":"pwd"}'
ROLE, HI, STOP = chunk({"role": "assistant"}), chunk({"content": "Hi."}), chunk(finish="stop")


def chat(*events: Json | bytes, finish: str = "stop", **asks: Any) -> Sample:
    return Sample([ROLE, *events, chunk(finish=finish), DONE], asks=asks)


def with_calls(*entries: Json, finish: str = "tool_calls", **asks: Any) -> Sample:
    return chat(*map(calls, entries), finish=finish, **asks)


def with_arguments(first: str, *more: str, **asks: Any) -> Sample:
    return with_calls(header(first), *map(fragment, more), **asks)


def says(text: str, finish: str = "stop", **asks: Any) -> Sample:
    return chat(chunk({"content": text}), finish=finish, **asks)
