"""The addon that lets only one credential reach the upstream: the key that the user named for it.

An agent may send a stored login or another provider's key, whatever it is told. So the agent gets a token that is
good for this run alone, and every secret in its requests is removed, except that the token becomes the key.
Another program that finds the port lacks the token, and so cannot use the key.
"""

import hmac
import logging

from mitmproxy import http

from ..keys import is_secret
from .upstream import Upstream

logger = logging.getLogger(__name__)


class Credentials:
    name = "toolmend-credentials"

    def __init__(self, upstream: Upstream, token: str, key: str) -> None:
        self._upstream, self._token, self._key = upstream, token.encode(), key.encode()
        self._has_warned = False

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flow.is_replay:
            return
        request = flow.request
        self._replace_secret_headers(request)
        for parameter in [each for each in request.query if is_secret(each.encode(errors="replace"), b"")]:
            del request.query[parameter]
        # Agents append their endpoint to the base URL, so theirs cannot have the query.
        request.path = self._upstream.with_query(request.path)

    def _replace_secret_headers(self, request: http.Request) -> None:
        kept = []
        for name, value in request.headers.fields:
            if not is_secret(name, value):
                kept.append((name, value))
            elif hmac.compare_digest(value.rpartition(b" ")[2], self._token):
                kept.append((name, value.replace(self._token, self._key)))
            else:
                self._warn_once(name)
        request.headers.fields = tuple(kept)
        if "anthropic-version" in request.headers and "authorization" in request.headers:
            request.headers["x-api-key"] = self._key  # Servers of Messages differ in which of the two they read.

    def _warn_once(self, header: bytes) -> None:
        if not self._has_warned:
            self._has_warned = True
            logger.warning(
                "toolmend: not passing on the agent's own %r; --key-env names a key", header.decode("latin-1")
            )
