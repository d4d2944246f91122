import asyncio
import gc

from toolmend.limits import MIB
from toolmend.proxy.traffic import collector


def test_a_collection_follows_every_16_mib(monkeypatch):
    collections = []
    monkeypatch.setattr(gc, "collect", lambda: collections.append(None))
    monkeypatch.setattr(collector, "_GRACE_SECONDS", 0)

    async def end_flows():
        flows = collector.FlowCollector()
        for _ in range(40):
            flows.count(MIB)
        await asyncio.sleep(0.001)

    asyncio.run(end_flows())
    assert len(collections) == 2
