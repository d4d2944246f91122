"""All that toolmend uses of mitmproxy's internals, but for traffic/stream.py and ui/mitmweb.py.

Internals are imported where they are used, so that `missing` can say what has moved before anything fails on it.
"""

import asyncio
import operator
import pkgutil
import socket
import weakref
from collections.abc import Callable
from typing import Any, cast

import h11
from mitmproxy import ctx, exceptions, http

_HTTP = "mitmproxy.proxy.layers.http"
_NEEDED = {
    _HTTP: (
        *("DropStream", "GetHttpConnection", "HttpLayer.make_stream", "SendHttp"),
        *("HttpStream._handle_event", "HttpStream.child_layer", "HttpStream.make_server_connection"),
    ),
    f"{_HTTP}._base": ("HttpEvent",),
    f"{_HTTP}._events": (
        *("ErrorCode.CANCEL", "ErrorCode.GENERIC_SERVER_ERROR", "ErrorCode.HTTP_1_1_REQUIRED", "ErrorCode.KILL"),
        *("RequestData", "RequestEndOfMessage", "RequestHeaders", "RequestProtocolError", "RequestTrailers"),
        *("ResponseData", "ResponseEndOfMessage", "ResponseHeaders", "ResponseProtocolError", "ResponseTrailers"),
    ),
    f"{_HTTP}._hooks": ("HttpRequestHook", "HttpResponseHook"),
    f"{_HTTP}._http1": ("ChunkedReader",),
    "mitmproxy.proxy.commands": ("RequestWakeup", "SendData"),
    "mitmproxy.proxy.events": ("HookCompleted", "Wakeup"),
    "mitmproxy.proxy.mode_servers": ("ServerInstance.make", "ServerInstance.handle_stream"),
    "mitmproxy.optmanager": ("OptManager.process_deferred",),
}


def missing() -> list[str]:
    """The internals that this version of mitmproxy lacks."""
    return [f"{module}.{name}" for module, names in _NEEDED.items() for name in names if not _exists(module, name)]


def _exists(module: str, name: str) -> bool:
    try:
        operator.attrgetter(name)(pkgutil.resolve_name(module))
    except (ImportError, AttributeError):
        return False
    return True


def replace_stream(stream: type) -> Callable[[], None]:
    """Make mitmproxy use `stream` for each new request. Returns what undoes that.

    The `next_layer` hook could do it for a client's connections, but Replay makes its layers with no hook.
    """
    from mitmproxy.proxy.layers import http as layers
    from mitmproxy.proxy.layers.http import _http1

    def use(stream: type, reader: object) -> None:
        vars(layers)["HttpStream"], vars(_http1)["ChunkedReader"] = stream, reader

    own_stream, own_reader = layers.HttpStream, vars(_http1)["ChunkedReader"]
    use(stream, lambda: JoiningReader(own_reader()))
    return lambda: use(own_stream, own_reader)


class JoiningReader:
    """Reads a chunked HTTP/1 body, and gives all the chunks of one socket read as one piece.

    mitmproxy takes each piece through all its layers and to a write of its own, which is most of what a burst costs.
    Trailers are dropped, because mitmproxy raises on them and leaves the client hanging.
    """

    def __init__(self, reader: Any) -> None:
        self._read, self.read_eof = reader, reader.read_eof
        self._last: h11.EndOfMessage | h11.ProtocolError | None = None  # What ends the body, once its data is out.

    def __call__(self, buffer: Any) -> h11.Data | h11.EndOfMessage | None:
        first = None
        try:
            while buffer and self._last is None and (event := self._read(buffer)):
                if type(event) is not h11.Data:
                    self._last = h11.EndOfMessage()
                elif first is None:
                    first = event
                else:
                    first.data.extend(event.data)  # type: ignore[attr-defined]  # It is a bytearray.
        except h11.ProtocolError as error:
            self._last = error
        if first is None and isinstance(self._last, h11.ProtocolError):
            raise self._last
        return first or cast("h11.EndOfMessage | None", self._last)


def edit_saved_state(flow: http.HTTPFlow, edit: Callable[[http.HTTPFlow, Any], Any]) -> None:
    """Pass the flow's state through `edit` whenever it is saved, copied or backed up. There is no hook for that."""
    reference = weakref.ref(flow)  # The flow would otherwise keep itself alive.

    def get_state() -> Any:
        flow = reference()
        assert flow
        return edit(flow, type(flow).get_state(flow))

    flow.get_state = get_state  # type: ignore[method-assign]


def refuse_unread_options(prefix: str) -> str | None:
    """Apply the `--set` values of options that were just declared. Returns what is wrong with any under `prefix`.

    Left to mitmproxy, a misspelt name would be ignored, and a value of the wrong type would drop the addon and
    leave the proxy running.
    """
    try:
        ctx.options.process_deferred()
        problem = "there is no such option"
    except (exceptions.OptionsError, TypeError) as error:
        problem = str(error)
    unread = [name for name in ctx.options.deferred if name.startswith(prefix)]
    for name in unread:
        del ctx.options.deferred[name]
    return f"cannot set {', '.join(unread)}: {problem}" if unread else None


async def accept_on(listener: socket.socket, mode: str) -> asyncio.Server:
    """Serve a socket that is already listening. mitmproxy itself can only open its own."""
    from mitmproxy.proxy import mode_servers

    instance: Any = mode_servers.ServerInstance.make(mode, ctx.master.addons.get("proxyserver"))
    return await asyncio.start_server(instance.handle_stream, sock=listener)
