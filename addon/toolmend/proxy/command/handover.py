"""The addon that takes over the socket on which `toolmend launch` has been listening."""

import asyncio
import os
import socket
import threading
import webbrowser

from ..compat import accept_on


class Handover:
    name = "toolmend-handover"

    def __init__(self, listener: socket.socket, mode: str, web_url: str | None) -> None:
        self._listener, self._mode, self._web_url = listener, mode, web_url
        self._accepting: asyncio.Task[asyncio.Server] | None = None

    def running(self) -> None:
        if self._accepting:  # The script was reloaded.
            return
        self._accepting = asyncio.create_task(accept_on(self._listener, self._mode))
        if self._web_url:
            os.environ.pop("TERM", None)  # With it, a machine with no desktop would start a text browser.
            threading.Thread(target=webbrowser.open, args=(self._web_url,), daemon=True).start()
