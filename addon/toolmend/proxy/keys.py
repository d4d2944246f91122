"""Keeps secrets out of flows, and so off the screen and out of every kind of file.

A flow holds masks. The real values are kept beside it, and are in it only while other addons' hooks run and while
a message is being sent. Replay gets them back too, if this process has seen them go to the same server.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import unquote_to_bytes
from weakref import WeakKeyDictionary

from mitmproxy import flow as any_flow
from mitmproxy import http
from mitmproxy.net import encoding

from ..exchange.decoding import decoded
from ..limits import MIB
from .options import Options

_SECRET_NAME = re.compile(rb"auth|key|token|secret|cookie|passw|credential|signature|^sig$|^code$", re.IGNORECASE)
_HARMLESS_NAME = re.compile(rb"(-authenticate|tokens|-limit|-remaining|-reset)$|idempotency", re.IGNORECASE)
_QUERY_FIELD = re.compile(rb"(?<=[?&])([^=&]+)=([^&]+)")
_MASK_PREFIX = b"toolmend-masked-"
_MASK = re.compile(_MASK_PREFIX + rb"[0-9a-f]{12}")
# The words of a secret that are looked for elsewhere. A shorter one, such as "ollama", may be a word of the reply.
_DISTINCTIVE_WORD = re.compile(rb"(?<![^\s;,=])[^\s;,=]{16,}+(?!=[^\s;,=])")
_SEARCHED_BYTES = 4 * MIB  # Of a compressed body. Inflating more would stall other streams.
_VAULT_SIZE = 4096

type _Server = tuple[str, str, int]

_salt = os.urandom(16)
_vault: dict[tuple[_Server, bytes], bytes] = {}  # The latest secrets, by server and mask, for Replay.
_secrets: WeakKeyDictionary[http.HTTPFlow, "_FlowSecrets"] = WeakKeyDictionary()


class Keys:
    name = "toolmend-keys"

    def __init__(self, options: Options) -> None:
        self._options = options

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        """Only a flow that has this hook runs in our stream. mitmproxy's own CONNECT to a proxy does not."""
        if self._options.current.mask_keys:
            _secrets_of(flow)

    def update(self, flows: list[any_flow.Flow]) -> None:
        """mitmproxy calls this as soon as all addons have had any other hook, and before a flow waits."""
        for flow in flows:
            if isinstance(flow, http.HTTPFlow):
                conceal_again(flow)


def is_secret(name: bytes, value: bytes = b"") -> bool:
    """Whether a header or a query parameter may say who is asking. A WebSocket subprotocol can carry a key."""
    return _names_secret(name) or b"api-key." in value


def credential_of(request: http.Request) -> bytes:
    """A digest of a request's secrets and its whole URL. Nothing that is learnt under one is used under another."""
    return _digest((request.pretty_url, sorted(_secret_values(request))))


def conceal(flow: http.HTTPFlow) -> None:
    """Mask the secrets in a flow's headers and query, and their echoes in its bodies."""
    secrets = _secrets_of(flow)
    secrets.conceal_request(flow.request)
    if flow.response:
        secrets.conceal(flow.response)


def conceal_again(flow: http.HTTPFlow) -> None:
    """The same, for a flow that is being kept masked."""
    if flow in _secrets:
        conceal(flow)


def reveal_request(flow: http.HTTPFlow, request: http.Request) -> None:
    """Put the real values back in the flow's request, or in a copy of it."""
    secrets = _secrets.get(flow) or _FlowSecrets()
    if flow.is_replay == "request":
        secrets.reveal_for_replay(request)
    else:
        secrets.reveal(request)


def reveal_response(flow: http.HTTPFlow) -> None:
    if flow.response and (secrets := _secrets.get(flow)):
        secrets.reveal(flow.response)


def drop_masks(request: http.Request) -> list[str]:
    """Remove the headers and query parameters whose real values are not known. Returns their names."""
    headers = [name for name, value in request.headers.fields if _MASK_PREFIX in value]
    parameters = [name for name, value in _QUERY_FIELD.findall(request.data.path) if _MASK_PREFIX in value]
    request.headers.fields = tuple(field for field in request.headers.fields if _MASK_PREFIX not in field[1])
    for name in parameters:
        request.query.pop(name.decode(errors="replace"), None)
    return [name.decode(errors="replace") for name in headers + parameters]


def masked_state(flow: http.HTTPFlow, state: Any) -> Any:
    """A flow's saved state with no secret, also if it is saved from a hook, as `-w` does."""
    secrets = _secrets_of(flow)
    for version in filter(None, (state, state["backup"])):
        secrets.conceal_request(request := http.Request.from_state(version["request"]))
        version["request"] = request.get_state()
        if version["response"]:
            secrets.conceal(response := http.Response.from_state(version["response"]))
            version["response"] = response.get_state()
        version.update({key: scrubbed(flow, version[key]) for key in ("metadata", "websocket", "error")})
    return state


def scrubbed(flow: http.HTTPFlow, value: Any) -> Any:
    """A copy of `value`, at any depth, with no echo of the flow's secrets."""
    echoes = secrets.echoes if (secrets := _secrets.get(flow)) else {}
    return _replaced_within(value, echoes) if echoes else value


class _FlowSecrets:
    def __init__(self) -> None:
        self.echoes: dict[bytes, bytes] = {}  # Each distinctive word of the request's secrets, and its mask.
        self._real: dict[bytes, bytes] = {}  # By mask.
        self._echoing: dict[type, tuple[bytes, bytes]] = {}  # Their latest that had one, masked and as it was.
        self._searched: dict[type, bytes] = {}  # The request's and the response's latest body that has no echo.
        self._masked_request: object = None

    def conceal_request(self, request: http.Request) -> None:
        if _parts_of(request) == self._masked_request:  # It is looked at after every hook, and seldom changes.
            return
        for secret in _secret_values(request):
            self._look_for(secret)
            _keep_for_replay(request, secret)
        request.data.path = _QUERY_FIELD.sub(
            lambda field: b"%b=%b" % (field[1], self._masked(*field.groups())), request.data.path
        )
        self.conceal(request)
        self._masked_request = _parts_of(request)

    def conceal(self, message: http.Message) -> None:
        message.headers.fields = tuple((name, self._masked(name, value)) for name, value in message.headers.fields)
        body = message.raw_content
        if not body or not self.echoes or body is self._searched.get(type(message)):
            return
        masked = _replace_in_body(message, self.echoes)
        self._searched[type(message)] = masked
        if masked is not body:
            self._echoing[type(message)] = masked, body

    def reveal(self, message: http.Message) -> None:
        _replace_masks(message, self._real.get)
        if bodies := self._echoing.get(type(message)):
            if message.raw_content == bodies[0]:
                _set_body(message, bodies[1])  # Compressing it again would give other bytes.
            else:  # It has been edited.
                _replace_in_body(message, {mask: word for word, mask in self.echoes.items()})

    def reveal_for_replay(self, request: http.Request) -> None:
        """The flow may be a copy, or may have been sent to another server before."""
        server = _server(request)
        _replace_masks(request, lambda mask: _vault.get((server, mask)))
        words = [word for secret in _secret_values(request) for word in _words_of(secret)]
        _replace_in_body(request, {_mask_for(word): word for word in words})

    def _look_for(self, secret: bytes) -> None:
        for word in _words_of(secret):
            if word not in self.echoes:
                self.echoes[word] = self._mask(word)
                self._searched.clear()

    def _masked(self, name: bytes, value: bytes) -> bytes:
        if is_secret(name, value):
            return value if _MASK_PREFIX in value else self._mask(value)
        return _replaced(value, self.echoes)

    def _mask(self, secret: bytes) -> bytes:
        mask = _mask_for(secret)
        self._real[mask] = secret
        return mask


def _secrets_of(flow: http.HTTPFlow) -> _FlowSecrets:
    return _secrets.get(flow) or _secrets.setdefault(flow, _FlowSecrets())


@lru_cache(256)  # A client sends the same twenty headers every time.
def _names_secret(name: bytes) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _HARMLESS_NAME.search(name)


def _parts_of(request: http.Request) -> object:
    return request.data.path, request.headers.fields, request.raw_content


def _secret_values(request: http.Request) -> Iterator[bytes]:
    for name, value in (*request.headers.fields, *_QUERY_FIELD.findall(request.data.path)):
        if is_secret(name, value) and _MASK_PREFIX not in value:
            yield value


@lru_cache(256)
def _words_of(secret: bytes) -> tuple[bytes, ...]:
    """As they were sent, as a server reads them from a query, and as some servers write them in JSON."""
    words = [*_DISTINCTIVE_WORD.findall(secret), *_DISTINCTIVE_WORD.findall(unquote_to_bytes(secret))]
    return tuple(dict.fromkeys([*words, *(word.replace(b"/", b"\\/") for word in words)]))


@lru_cache(256)
def _mask_for(secret: bytes) -> bytes:
    return _MASK_PREFIX + _digest(secret).hex()[:12].encode()


def _digest(value: object) -> bytes:
    return hashlib.blake2b(repr(value).encode(), key=_salt, digest_size=16).digest()


def _server(request: http.Request) -> _Server:
    return request.scheme, request.host, request.port


def _keep_for_replay(request: http.Request, secret: bytes) -> None:
    for value in (secret, *_words_of(secret)):
        key = _server(request), _mask_for(value)
        _vault.pop(key, None)  # It becomes the newest.
        _vault[key] = value
    while len(_vault) > _VAULT_SIZE:
        del _vault[next(iter(_vault))]


def _replace_masks(message: http.Message, find: Callable[[bytes], bytes | None]) -> None:
    def real(value: bytes) -> bytes:
        return _MASK.sub(lambda mask: find(mask[0]) or mask[0], value) if _MASK_PREFIX in value else value

    message.headers.fields = tuple((name, real(value)) for name, value in message.headers.fields)
    if isinstance(message, http.Request):
        message.data.path = real(message.data.path)


def _replace_in_body(message: http.Message, replacements: dict[bytes, bytes]) -> bytes:
    """Returns the raw body, which stays the same object if nothing was replaced."""
    body, compression = message.raw_content or b"", message.headers.get("content-encoding", "")
    plain = decoded(body, compression, _SEARCHED_BYTES)
    if (replaced := _replaced(plain, replacements)) != plain:
        body = replaced if plain is body else encoding.encode(replaced, compression.strip().lower().removeprefix("x-"))
        _set_body(message, body)
    return body


def _set_body(message: http.Message, body: bytes) -> None:
    message.raw_content = body
    if "content-length" in message.headers:
        message.headers["content-length"] = str(len(body))


def _replaced(data: bytes, replacements: dict[bytes, bytes]) -> bytes:
    for old, new in replacements.items():
        data = data.replace(old, new)
    return data


def _replaced_within(value: Any, replacements: dict[bytes, bytes]) -> Any:
    if isinstance(value, bytes):
        return _replaced(value, replacements)
    if isinstance(value, str):
        return _replaced(value.encode(errors="surrogatepass"), replacements).decode(errors="surrogatepass")
    if isinstance(value, dict):
        return {key: _replaced_within(child, replacements) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_replaced_within(child, replacements) for child in value)
    return value
