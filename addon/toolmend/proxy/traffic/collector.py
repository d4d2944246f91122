"""Frees the memory of ended flows.

mitmproxy's layers are reference cycles, and hold a flow's bodies. Python collects cycles by the number of objects
made, and a large body is one object, so they pile up: by about 70 MB with 16 requests of 500 KB at a time.
"""

import asyncio
import gc

from ...limits import MIB

_COLLECT_AFTER = 16 * MIB
_GRACE_SECONDS = 0.25  # mitmproxy lets go of a flow only after its last hook.


class FlowCollector:
    def __init__(self) -> None:
        self._uncollected = 0

    def start(self) -> None:
        gc.freeze()  # A full collection would otherwise walk every module, and stall all streams for about 50 ms.

    def count(self, size: int) -> None:
        self._uncollected += size
        if self._uncollected > _COLLECT_AFTER:
            self._uncollected = 0
            asyncio.get_running_loop().call_later(_GRACE_SECONDS, gc.collect)
