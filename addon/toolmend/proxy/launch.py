"""Starts mitmproxy with the addon, on loopback, in front of an upstream."""

import ipaddress
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from ..protocols import protocol_at

DEFAULT_PORT = 8417  # Not 8080, which llama-server and mitmproxy both use.
SCRIPT = Path(__file__).with_name("script") / "toolmend_addon.py"
_A_WEEK = 7 * 24 * 3600


class LaunchError(ValueError):
    pass


@dataclass(frozen=True)
class Upstream:
    scheme: str
    host: str
    port: int
    base: str  # The path and query, which pass through the proxy unchanged.

    @classmethod
    def parse(cls, url: str) -> "Upstream":
        """Take a URL as users copy it: with a path, perhaps with the endpoint, perhaps without a scheme."""
        try:
            parts = urlsplit(url.strip() if "://" in url else f"//{url.strip()}")
            host, port = parts.hostname, parts.port
        except ValueError as error:
            raise LaunchError(f"{url!r} is not a URL: {error}") from None
        scheme = parts.scheme or ("https" if port in (None, 443) and not _is_local(host or "") else "http")
        if not host or scheme not in ("http", "https") or " " in host:
            raise LaunchError(f"{url!r} is not an http or https URL")
        if parts.username:
            raise LaunchError("leave the credentials out of the URL; the client sends its own key")
        path = parts.path.rstrip("/")
        if protocol := protocol_at(path):
            path = path.removesuffix(protocol.endpoint)
        base = f"{path}?{parts.query}" if parts.query else path
        return cls(scheme, host, port or (443 if scheme == "https" else 80), base)

    def mode(self, listen_port: int) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"reverse:{self.scheme}://{host}:{self.port}@127.0.0.1:{listen_port}"

    def base_url(self, listen_port: int) -> str:
        return f"http://127.0.0.1:{listen_port}{self.base}"


def arguments(routes: dict[int, Upstream], provider_port: int = 0) -> list[str]:
    """mitmproxy's arguments for these listening ports. Raises LaunchError."""
    for listen_port, upstream in routes.items():
        if upstream.port in routes and _is_local(upstream.host):
            raise LaunchError(
                f"port {upstream.port} would be toolmend itself; name the real server, or choose another --port"
            )
        try:
            socket.create_server(("127.0.0.1", listen_port)).close()
        except (OSError, OverflowError) as error:
            raise LaunchError(f"cannot listen on port {listen_port} ({error}); choose another --port") from None
    settings = [
        "connection_strategy=lazy",  # Otherwise an upstream that is down gives a bare close, not a 502.
        f"tcp_timeout={_A_WEEK}",  # A local model may read a prompt for a very long time.
        f"toolmend_provider_port={provider_port}",
    ]
    modes = [word for port, upstream in routes.items() for word in ("--mode", upstream.mode(port))]
    return ["-s", str(SCRIPT), "--listen-host", "127.0.0.1", *modes, *(word for s in settings for word in ("--set", s))]


def run(words: Sequence[str], *, web: bool) -> int:
    from mitmproxy.tools import main

    return (main.mitmweb if web else main.mitmdump)(list(words)) or 0


def _is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost" or host == socket.gethostname().lower()
    return address.is_loopback or address.is_unspecified
