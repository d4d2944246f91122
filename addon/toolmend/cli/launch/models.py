"""Asks a server for its models. It does so directly, since the proxy is not up yet."""

import contextlib
import http.client
import json
import ssl
from http import HTTPStatus

import certifi

from ...proxy.command import StartError
from ...proxy.command.route import Route
from ...report.wording import printable

_SECONDS = 10
_MOST_BYTES = 1 << 24


def only_model(route: Route, key: str) -> str:
    """Raises StartError, with the list, unless the server has exactly one."""
    path = f"{route.upstream.openai_path}/models"
    try:
        names = _names_in(_get(route, path, key))
    except (OSError, ValueError, http.client.HTTPException) as error:
        problem = printable(f"cannot list the models at {route.upstream.origin}{path}: {error}")
        raise StartError(f"{problem}\nCheck the URL, or name the model with --model.") from None
    if not names:
        raise StartError("the server lists no model; load one, or name it with --model")
    if len(names) > 1:
        listing = "".join(f"\n  {printable(name)}" for name in names)
        raise StartError(f"the server has {len(names)} models; choose one with --model:{listing}")
    [name] = names
    # It goes into the agent's arguments and settings, and opencode would replace {file:…} there by the file.
    if name.startswith("-") or "{" in name or not name.isprintable():
        raise StartError(f"the server's model has an unsafe name, {name!r}; if you trust it, give it with --model")
    return name


def _get(route: Route, path: str, key: str) -> bytes:
    """A redirect is not followed, since it would take the key to another server."""
    with contextlib.closing(_connection(route)) as connection:
        connection.request("GET", route.upstream.with_query(path), headers={"Authorization": f"Bearer {key}"})
        response = connection.getresponse()
        if response.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise ValueError(f"status {response.status}. --key-env must name the variable that holds its key")
        if response.status != HTTPStatus.OK:
            raise ValueError(f"status {response.status}")
        return response.read(_MOST_BYTES)


def _connection(route: Route) -> http.client.HTTPConnection:
    upstream, proxy = route.upstream, route.proxy
    if upstream.scheme == "http":
        return http.client.HTTPConnection(upstream.host, upstream.port, timeout=_SECONDS)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if route.trusted_file or route.trusted_folder:
        context.load_verify_locations(route.trusted_file, route.trusted_folder)
    else:
        context.load_verify_locations(certifi.where())  # What mitmproxy trusts.
    if proxy is None:
        return http.client.HTTPSConnection(upstream.host, upstream.port, timeout=_SECONDS, context=context)
    if proxy.scheme == "https":
        raise ValueError("Python cannot ask through a proxy that is itself https")
    connection = http.client.HTTPSConnection(proxy.host, proxy.port, timeout=_SECONDS, context=context)
    connection.set_tunnel(upstream.host, upstream.port, proxy.headers)
    return connection


def _names_in(body: bytes) -> list[str]:
    try:
        listing = json.loads(body)
        entries = listing if isinstance(listing, list) else listing["data"] or []  # Ollama's is null when empty.
        return sorted({str(entry["id"]) for entry in entries})
    except (ValueError, LookupError, TypeError, RecursionError):
        raise ValueError("the reply is not a list of models") from None
