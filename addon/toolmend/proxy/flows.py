"""What toolmend reads off one of mitmproxy's flows, live or saved."""

from mitmproxy import http


def body_of(message: http.Message | None) -> bytes:
    """Decompressed if it can be, and empty if there is none."""
    return (message.get_content(strict=False) if message else None) or b""


def public_url(flow: http.HTTPFlow) -> str:
    """Without the query, which may hold a key."""
    return flow.request.url.partition("?")[0]
