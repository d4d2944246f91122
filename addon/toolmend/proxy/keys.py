"""Keeps API keys out of saved flows, HAR files and reports, while Replay still authenticates.

mitmproxy has no hook for saving. So a request's secrets are replaced by masks as soon as it has been
sent, and whenever the flow is serialised before that. A mask is swapped back only when the flow is
replayed by this process, to the same server.
"""

import hashlib
import os
import re
import weakref
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from mitmproxy import ctx, http

from .options import Options

_SECRET_NAME = re.compile(rb"auth|key|token|secret|cookie|passw|credential|signature|^sig$|^code$", re.IGNORECASE)
_CREDENTIAL_NAME = re.compile(
    rb"authorization|(api|subscription|access)[-_]?(key|token)|auth-token|^key$", re.IGNORECASE
)
_QUERY_FIELD = re.compile(rb"(?<=[?&])([^=&]+)=([^&]+)")
_MASK_PREFIX = b"toolmend-masked-"
_DISTINCTIVE = 16  # A shorter key, such as "ollama", may be a word of the reply. Only its header is masked.
_VAULT_SIZE = 4096

_salt = os.urandom(16)
_masks: weakref.WeakKeyDictionary[http.HTTPFlow, dict[bytes, bytes]] = weakref.WeakKeyDictionary()


class Keys:
    name = "toolmend-keys"

    def __init__(self, options: Options) -> None:
        self._options = options
        self._vault: dict[bytes, tuple[tuple[str, str, int], bytes]] = {}

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flow.live and flow.is_replay == "request":
            _rewrite(flow.request.data, partial(self._unmask, _server(flow.request)))
        if self._options.current.mask_keys:
            find_secrets(flow)
            flow.get_state = partial(_masked_state, weakref.ref(flow))  # type: ignore[method-assign]

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        if flow in _masks:
            _rewrite(flow.request.data, partial(self._mask, _server(flow.request)))

    error = responseheaders

    def done(self) -> None:
        """`hardump` is written next, from the flows themselves. A reply may set a cookie or echo a key."""
        for flow in list(_masks) if ctx.master.should_exit.is_set() else ():
            if flow.response:
                flow.response.set_state(flow.get_state()["response"])

    def _mask(self, server: tuple[str, str, int], secret: bytes) -> bytes:
        mask = _mask_for(secret, server)
        if mask != secret:
            self._vault.pop(mask, None)
            self._vault[mask] = server, secret
            if len(self._vault) > _VAULT_SIZE:
                del self._vault[next(iter(self._vault))]
        return mask

    def _unmask(self, server: tuple[str, str, int], mask: bytes) -> bytes:
        owner, secret = self._vault.get(mask, (None, mask))
        return secret if owner == server else mask


def credential_of(request: http.Request) -> bytes:
    """A digest of what says who is asking."""
    return _digest(sorted(_credentials(request)) or request.headers.get_all("cookie"))


def find_secrets(flow: http.HTTPFlow) -> None:
    """Note the secrets of a request that are distinctive enough to look for anywhere in its flow."""
    masks = _masks.setdefault(flow, {})
    for value in _credentials(flow.request):
        if len(secret := value.rpartition(b" ")[2]) >= _DISTINCTIVE:
            masks[secret] = _mask_for(secret, _server(flow.request))


def scrubbed(flow: http.HTTPFlow, value: Any) -> Any:
    """A copy of `value` without the flow's secrets."""
    for secret, mask in _masks.get(flow, {}).items():
        value = _replaced(value, secret, mask)
    return value


def _masked_state(reference: "weakref.ref[http.HTTPFlow]") -> Any:
    flow = reference()
    assert flow
    find_secrets(flow)  # Other addons may have added some.
    state = type(flow).get_state(flow)
    mask = partial(_mask_for, server=_server(flow.request))
    for version in filter(None, (state, state["backup"])):
        for message in filter(None, (version["request"], version["response"])):
            message["headers"] = _rewritten_headers(message["headers"], mask)
        version["request"]["path"] = _rewritten_path(version["request"]["path"], mask)
    return scrubbed(flow, state)


def _rewrite(request: http.RequestData, replace: Callable[[bytes], bytes]) -> None:
    request.headers.fields = _rewritten_headers(request.headers.fields, replace)
    request.path = _rewritten_path(request.path, replace)


def _rewritten_headers(fields: Any, replace: Callable[[bytes], bytes]) -> tuple[tuple[bytes, bytes], ...]:
    return tuple((name, replace(value) if is_secret(name, value) else value) for name, value in fields)


def _rewritten_path(path: bytes, replace: Callable[[bytes], bytes]) -> bytes:
    return _QUERY_FIELD.sub(
        lambda field: field[1] + b"=" + replace(field[2]) if is_secret(*field.groups()) else field[0], path
    )


def _credentials(request: http.Request) -> list[bytes]:
    fields = (*request.headers.fields, *_QUERY_FIELD.findall(request.data.path))
    return [value for name, value in fields if _names_credential(name)]


def is_secret(name: bytes, value: bytes) -> bool:
    return _names_secret(name) or b"api-key." in value or value.startswith(_MASK_PREFIX)


@lru_cache(256)  # A client sends the same twenty headers every time.
def _names_secret(name: bytes) -> bool:
    harmless = name.lower().endswith((b"-authenticate", b"tokens", b"-limit", b"-remaining", b"-reset"))
    return bool(_SECRET_NAME.search(name)) and not harmless


@lru_cache(256)
def _names_credential(name: bytes) -> bool:
    return bool(_CREDENTIAL_NAME.search(name))


def _mask_for(secret: bytes, server: tuple[str, str, int]) -> bytes:
    return secret if secret.startswith(_MASK_PREFIX) else _MASK_PREFIX + _digest((secret, server)).hex()[:12].encode()


def _digest(value: object) -> bytes:
    return hashlib.blake2b(repr(value).encode(), key=_salt, digest_size=16).digest()


def _server(request: http.Request) -> tuple[str, str, int]:
    return request.scheme, request.host, request.port


def _replaced(value: Any, secret: bytes, mask: bytes) -> Any:
    if isinstance(value, bytes):
        return value.replace(secret, mask)
    if isinstance(value, dict):
        return {key: _replaced(child, secret, mask) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_replaced(child, secret, mask) for child in value)
    return value
