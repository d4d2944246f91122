"""The HTTP headers of a reply whose body is rewritten as it streams."""

from mitmproxy import http

_STREAM_TYPES = ("text/event-stream", "ndjson", "application/jsonl", "application/json-seq", "eventstream")
_FRAMING_HEADERS = (b"content-length", b"content-encoding", b"transfer-encoding")


def is_endless(response: http.Response) -> bool:
    """Whether the reply may be an event stream, which mitmproxy would buffer for ever."""
    content_type = response.headers.get("content-type", "").lower()
    return any(kind in content_type for kind in _STREAM_TYPES)


def label(response: http.Response, *, streamed: bool) -> bool:
    """Give the reply the content type that was asked for. Returns whether it had another."""
    wanted = "text/event-stream" if streamed else "json"
    if wanted in response.headers.get("content-type", "").lower():
        return False
    response.headers["content-type"] = "text/event-stream" if streamed else "application/json"
    return True


def reframe(request: http.Request, response: http.Response) -> None:
    """Frame the reply so that its size may change, and so that a break cannot look like its end."""
    headers = response.headers
    headers.fields = tuple(field for field in headers.fields if field[0].lower() not in _FRAMING_HEADERS)
    if request.is_http11:
        headers.fields += ((b"transfer-encoding", b"chunked"),)
        if response.is_http10:
            response.http_version, headers["connection"] = "HTTP/1.1", "close"


def announces_trailers(request: http.Request, response: http.Response) -> bool:
    """mitmproxy cannot read HTTP/1.1 trailers: it never ends such a reply, and the client hangs."""
    return request.is_http11 and response.is_http11 and "trailer" in response.headers


def keep_sent_body(response: http.Response, body: bytes) -> None:
    """Give a reply that has been streamed its decoded body, and headers that fit it when it is replayed."""
    response.stream, response.raw_content = False, body
    response.headers.pop("content-encoding", None)
    if "content-length" in response.headers:
        response.headers["content-length"] = str(len(body))
