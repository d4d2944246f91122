"""Ties a request that a gateway sends to its provider to the client's request that caused it."""

from collections.abc import Iterable

from ...report.gateway import closeness, could_be_forwarded
from .handled import HandledFlow

_MOST_BEHIND = 16


def attach(inner: HandledFlow, running: Iterable[HandledFlow]) -> None:
    """Give `inner` to the closest running request, or to all that are equally close."""
    asked = inner.request.context.history
    outers = {outer: outer.request.context.history for outer in running if outer.via_gateway}
    ranks = {
        outer: (closeness(history, asked), not _is_served(outer))
        for outer, history in outers.items()
        if could_be_forwarded(history, asked)
    }
    top = max(ranks.values(), default=None)
    best = [outer for outer, rank in ranks.items() if rank == top]
    inner.is_paired = bool(best)
    for outer in best:
        outer.behind = [*outer.behind[1 - _MOST_BEHIND :], (inner, len(best) > 1)]


def _is_served(outer: HandledFlow) -> bool:
    """Whether it surely has its own request to the provider already, and that has not failed."""
    own = (inner.exchange.lead for inner, shared in outer.behind if not shared)
    return any(each.head.status < 300 and not each.normalizer.error for each in own)
