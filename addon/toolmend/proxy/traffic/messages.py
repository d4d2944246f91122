"""Makes mitmproxy's requests and responses from an exchange's steps, and back."""

import http as standard_http

from mitmproxy import http

from ...exchange.steps import Answer, Head, Open

_STREAM_TYPES = ("text/event-stream", "ndjson", "application/jsonl", "application/json-seq", "eventstream")
_FRAMING_HEADERS = (b"content-length", b"transfer-encoding", b"trailer")


def head_of(response: http.Response) -> Head:
    content_type, encoding = (response.headers.get(name, "") for name in ("content-type", "content-encoding"))
    return Head(response.status_code, content_type, encoding, original=response)


def is_endless(response: http.Response) -> bool:
    """Whether the reply may be an event stream, which mitmproxy would buffer for ever."""
    content_type = response.headers.get("content-type", "").lower()
    return any(kind in content_type for kind in _STREAM_TYPES)


def is_signed(request: http.Request) -> bool:
    """Whether a signature or a checksum covers the request, so that any change would have it refused."""
    headers = request.headers
    by_aws = headers.get("authorization", "").startswith("AWS4-") or b"X-Amz-Signature=" in request.data.path
    return by_aws or any(name in headers for name in ("signature", "content-digest", "content-md5"))


def ask_for_plain_reply(request: http.Request) -> None:
    request.headers["accept-encoding"] = "identity"
    request.headers.pop("te", None)  # It invites trailers.


def request_of_try(request: http.Request, body: bytes | None, *, is_later: bool) -> http.Request:
    """`body` is None for the client's own."""
    if body is None and (not is_later or is_signed(request)):
        return request
    changed = request.copy()
    if body is not None:
        changed.content = body
    if is_later:  # A server that honours these would repeat its first answer, or refuse the new body.
        for name in ("idempotency-key", "x-idempotency-key"):
            changed.headers.pop(name, None)
    return changed


def streamed_response(request: http.Request, step: Open) -> http.Response:
    """A rewritten body is chunked, so that its size may change and a break cannot look like its end."""
    response = _response_with(step.head)
    response.stream = True
    if step.rewritten:
        _remove_framing(response)
        if request.is_http11:
            response.headers["transfer-encoding"] = "chunked"
            if response.is_http10:
                response.http_version, response.headers["connection"] = "HTTP/1.1", "close"
    return response


def whole_response(step: Answer) -> http.Response:
    response = _response_with(step.head)
    if response.headers.get("content-length") != str(len(step.body)):
        _remove_framing(response)
        response.headers["content-length"] = str(len(step.body))
    return response


def keep_sent_body(response: http.Response, body: bytes) -> None:
    """Give a reply that has been streamed its decoded body, and headers that fit it when it is replayed."""
    response.stream, response.raw_content = False, body
    response.headers.pop("content-encoding", None)
    if "content-length" in response.headers:
        response.headers["content-length"] = str(len(body))


def _response_with(head: Head) -> http.Response:
    """Always a copy: mitmproxy reads the upstream's own headers again when the body ends."""
    response = head.original.copy() if isinstance(head.original, http.Response) else http.Response.make(head.status)
    response.raw_content = None
    if response.status_code != head.status:
        response.status_code, response.reason = head.status, standard_http.HTTPStatus(head.status).phrase
    if response.headers.get("content-type", "") != head.content_type:
        response.headers["content-type"] = head.content_type
    if not head.encoding:
        response.headers.pop("content-encoding", None)
    if head.final:
        response.headers["x-should-retry"] = "false"
    return response


def _remove_framing(response: http.Response) -> None:
    fields = response.headers.fields
    response.headers.fields = tuple(field for field in fields if field[0].lower() not in _FRAMING_HEADERS)
