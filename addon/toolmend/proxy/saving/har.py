"""Reads the POST requests of a HAR file.

mitmproxy's own reader rejects a whole file for one odd entry, and writes a stream's text as Latin-1.
"""

import base64
import json
from collections.abc import Iterator
from typing import Any

from mitmproxy import connection, http

from ...jsontext import Json, as_object, as_objects, as_text
from ...report.record import FormatError

_NOWHERE = ("127.0.0.1", 0)  # The client's address in a flow that mitmproxy read from a HAR file.


def read_flows(text: str) -> Iterator[http.HTTPFlow]:
    """Raises FormatError."""
    try:
        log = as_object(json.loads(text).get("log"))
    except (ValueError, RecursionError) as error:
        raise FormatError(f"it is a HAR file whose JSON does not parse: {error}") from None
    by_mitmproxy = "mitmproxy" in as_text(as_object(log.get("creator")).get("name"))
    for number, entry in enumerate(as_objects(log.get("entries"))):
        request = as_object(entry.get("request"))
        if request.get("method") == "POST" and as_text(request.get("url")).startswith(("http://", "https://")):
            try:
                yield _flow_of(request, as_object(entry.get("response")), by_mitmproxy=by_mitmproxy)
            except (ValueError, TypeError, KeyError) as error:
                raise FormatError(f"entry {number} of this HAR file cannot be read: {error!r}") from None


def mend_text(flow: http.HTTPFlow) -> None:
    """Give a flow that mitmproxy has read from a HAR file the UTF-8 that the server sent."""
    if flow.live or flow.client_conn.peername != _NOWHERE or not (flow.response and flow.response.content):
        return
    try:
        flow.response.content.decode()
    except UnicodeDecodeError:
        flow.response.content = flow.response.content.decode("latin-1").encode()


def _flow_of(request: Json, response: Json, *, by_mitmproxy: bool) -> http.HTTPFlow:
    flow = http.HTTPFlow(connection.Client(peername=_NOWHERE, sockname=_NOWHERE), connection.Server(address=None))
    body = as_text(as_object(request.get("postData")).get("text")).encode(errors="surrogateescape")
    flow.request = http.Request.make("POST", request["url"], body, _headers(request))
    flow.response = http.Response.make(int(response.get("status") or 0), b"", _headers(response))
    content = as_object(response.get("content"))
    text = as_text(content.get("text"))
    if content.get("encoding") == "base64":
        flow.response.content = base64.b64decode(text)
    elif by_mitmproxy:  # It made the text by its own guess at the charset, which this undoes.
        flow.response.text = text
    else:
        flow.response.content = text.encode(errors="surrogateescape")
    return flow


def _headers(message: Json) -> list[tuple[Any, Any]]:
    """A HAR file holds bodies decompressed."""
    fields = ((as_text(field.get("name")), as_text(field.get("value"))) for field in as_objects(message.get("headers")))
    return [(name.encode(), value.encode()) for name, value in fields if name.lower() != "content-encoding"]
