"""The way to an upstream, by the variables that the client honoured: HTTPS_PROXY, NO_PROXY and SSL_CERT_FILE."""

import base64
import contextlib
import ipaddress
import os
import ssl
import urllib.request
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import unquote, urlsplit

from . import StartError
from .upstream import Upstream


@dataclass(frozen=True)
class ForwardProxy:
    scheme: Literal["http", "https"]
    host: str
    port: int
    headers: dict[str, str] = field(repr=False)  # For CONNECT. They may hold a password.


@dataclass(frozen=True)
class Route:
    upstream: Upstream
    proxy: ForwardProxy | None = None
    trusted_file: str | None = None
    trusted_folder: str | None = None
    remark: str = ""  # What start-up should tell the user.

    @classmethod
    def from_environment(cls, upstream: Upstream) -> "Route":
        proxies = urllib.request.getproxies_environment()
        kind = upstream.scheme if upstream.scheme in proxies else "all"
        variable = f"{kind.upper()}_PROXY"
        is_proxied = kind in proxies and not _is_exempt(upstream, proxies.get("no", ""))
        if upstream.scheme == "http":
            # mitmproxy would ask for a tunnel, which proxies commonly grant only to port 443.
            remark = f"{variable} is not used for {upstream.origin}: only an https upstream can go through a proxy"
            return cls(upstream, remark=remark if is_proxied else "")
        proxy = _parse_proxy(variable, proxies[kind]) if is_proxied else None
        remark = f"reaching {upstream.origin} through {proxy.host}:{proxy.port}, as {variable} says" if proxy else ""
        return cls(upstream, proxy, _trusted_file(), os.environ.get("SSL_CERT_DIR") or None, remark)


def _is_exempt(upstream: Upstream, no_proxy: str) -> bool:
    """urllib knows names, domains, ports and `*`. Other clients also take `*.domain` and address ranges."""
    for entry in no_proxy.replace(",", " ").split():
        exemption = {"no": entry.removeprefix("*.")}
        if urllib.request.proxy_bypass_environment(f"{upstream.host}:{upstream.port}", exemption):  # type: ignore[attr-defined]
            return True
        with contextlib.suppress(ValueError):
            if ipaddress.ip_address(upstream.host) in ipaddress.ip_network(entry.strip("[]"), strict=False):
                return True
    return False


def _parse_proxy(variable: str, url: str) -> ForwardProxy:
    """A proxy that cannot be used stops start-up, since going round it may be what the user set it to prevent."""
    remedy = "Change it, or name the upstream in NO_PROXY to go there directly"
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host:
        raise StartError(f"{variable} is not a URL. {remedy}")  # Its value may hold a password.
    if parts.scheme not in ("http", "https"):
        raise StartError(f"{variable} is a {parts.scheme} proxy, and mitmproxy can use only http and https. {remedy}")
    login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
    headers = {"Proxy-Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"} if parts.username else {}
    if parts.scheme == "https":
        return ForwardProxy("https", host, port or 443, headers)
    return ForwardProxy("http", host, port or 80, headers)


def _trusted_file() -> str | None:
    if not (file := os.environ.get("SSL_CERT_FILE")):
        return None
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(file)
    except OSError as error:
        raise StartError(f"SSL_CERT_FILE names {file!r}, which cannot be read as PEM certificates: {error}") from None
    return file
