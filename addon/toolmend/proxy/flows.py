"""What toolmend reads off one of mitmproxy's flows, live or saved."""

from mitmproxy import http

from ..protocols import Protocol, protocol_at


def protocol_of(flow: http.HTTPFlow) -> Protocol | None:
    return protocol_at(flow.request.path) if flow.request.method == "POST" else None


def body_of(message: http.Message | None) -> bytes:
    """Decompressed if it can be, and empty if there is none."""
    return (message.get_content(strict=False) if message else None) or b""


def public_url(flow: http.HTTPFlow) -> str:
    """Without the query, which may hold a key."""
    return flow.request.url.partition("?")[0]
