"""Makes a client that connects during start-up wait until that is over.

mitmproxy listens before its addons are ready. A TLS connection to the upstream then fails for want of the
certificate store, and an error that is logged during start-up ends the program.
"""

import asyncio


class EarlyClients:
    name = "toolmend-early-clients"

    def __init__(self) -> None:
        self._started = asyncio.Event()

    def running(self) -> None:
        self._started.set()

    async def next_layer(self, data: object) -> None:
        """Not `client_connected`: mitmproxy crashes if a client leaves while that hook waits."""
        await self._started.wait()
