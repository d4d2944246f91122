"""Frees the memory of ended flows.

A flow is part of reference cycles, in mitmproxy and here. Python collects those by the number of
objects made, and a few large bodies are few objects, so they would pile up for a long time.
"""

import asyncio
import gc

from ...limits import MIB

_SWEEP_AFTER = 16 * MIB
_GRACE_SECONDS = 0.25  # mitmproxy lets go of a flow only after its last hook.


class Sweeper:
    def __init__(self) -> None:
        self._unswept = 0

    def start(self) -> None:
        gc.freeze()  # A full collection would otherwise walk every module, and stall all streams meanwhile.

    def count(self, size: int) -> None:
        self._unswept += size
        if self._unswept > _SWEEP_AFTER:
            self._unswept = 0
            asyncio.get_running_loop().call_later(_GRACE_SECONDS, gc.collect)
