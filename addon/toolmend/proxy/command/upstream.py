"""A model server's URL, as users copy it."""

import ipaddress
import re
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from ...protocols import protocol_at
from . import StartError

_VERSION_SEGMENT = re.compile(r"/v\d")


@dataclass(frozen=True)
class Upstream:
    scheme: str
    host: str
    port: int
    path: str  # Without the endpoint. It passes through the proxy unchanged.
    query: str
    openai_path: str  # What OpenAI's clients put before /chat/completions.

    @classmethod
    def parse(cls, url: str) -> "Upstream":
        """The URL may have a path, may end in the endpoint, and may lack its scheme."""
        try:
            parts = urlsplit(url.strip() if "://" in url else f"//{url.strip()}")
            host, port = parts.hostname, parts.port
        except ValueError as error:
            raise StartError(f"{url!r} is not a URL: {error}") from None
        scheme = parts.scheme or ("https" if port in (None, 443) and not is_local(host or "") else "http")
        if not host or scheme not in ("http", "https") or " " in host:
            raise StartError(f"{url!r} is not an http or https URL")
        if parts.username:
            raise StartError("leave the credentials out of the URL; a key travels in a header")
        protocol = protocol_at(parts.path)
        path = parts.path.rstrip("/").removesuffix(protocol.endpoint if protocol else "")
        is_openai_base = _VERSION_SEGMENT.search(path) or (protocol and protocol.name in ("chat", "responses"))
        port = port or (443 if scheme == "https" else 80)
        return cls(scheme, host, port, path, parts.query, path if is_openai_base else f"{path}/v1")

    @property
    def origin(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}"

    def mode(self, listen_port: int) -> str:
        return f"reverse:{self.origin}@127.0.0.1:{listen_port}"

    def base_url(self, listen_port: int) -> str:
        return f"http://127.0.0.1:{listen_port}{self.with_query(self.path)}"

    def with_query(self, target: str) -> str:
        return f"{target}{'&' if '?' in target else '?'}{self.query}" if self.query else target


def is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost" or host == socket.gethostname().lower()
    return address.is_loopback or address.is_unspecified
