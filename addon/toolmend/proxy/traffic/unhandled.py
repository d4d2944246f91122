"""Requests to a model that toolmend cannot repair: it says so, or turns the client to a way that it can."""

import logging
import re

from mitmproxy import http

from ... import jsontext
from ...protocols import protocol_at
from ...report.wording import printable

_OTHER_PROTOCOLS = {
    "Gemini's": re.compile(r":(streamG|g)enerateContent$"),
    "Bedrock's": re.compile(r"/model/.+/(converse(-stream)?|invoke(-with-response-stream)?)$"),
}
_USE_HTTP = "toolmend repairs replies only over HTTP. Set toolmend_websockets=pass to let WebSockets through."
_MOST_TOLD = 256

logger = logging.getLogger(__name__)
_told: set[str] = set()


def refuse_websocket(flow: http.HTTPFlow) -> None:
    """On 426, Codex falls back to HTTP at once."""
    request = flow.request
    if request.method != "GET" or request.headers.get("upgrade", "").lower() != "websocket":
        return
    if (protocol := protocol_at(request.path)) and protocol.name == "responses":
        error = {"message": _USE_HTTP, "type": "invalid_request_error", "param": None, "code": "upgrade_required"}
        flow.response = http.Response.make(
            426, jsontext.to_bytes({"error": error}), {"content-type": "application/json"}
        )


def other_protocol(request: http.Request) -> str | None:
    """Whose protocol the request is in, if toolmend knows it and cannot repair it."""
    path = request.path.partition("?")[0]
    return next((owner for owner, pattern in _OTHER_PROTOCOLS.items() if pattern.search(path)), None)


def tell_why(request: http.Request) -> None:
    """Log why a POST that was not handled is not repaired, if it asks a model. Once for each server and reason."""
    if owner := other_protocol(request):
        reason = f"it is in {owner} own protocol; use the server's OpenAI or Anthropic endpoint"
    elif request.raw_content is None and protocol_at(request.path):
        reason = "stream_large_bodies kept its body from toolmend"
    else:
        return
    line = printable(f"toolmend: not repairing a request to {request.host}: {reason}")
    if line not in _told and len(_told) < _MOST_TOLD:
        _told.add(line)
        logger.warning("%s", line)
