"""Keeps a record on its flow, where `-w` saves it."""

import logging
from collections.abc import Sequence

from mitmproxy import http

from ...report import storage
from ...report.record import FormatError, Record
from ...report.report import build
from .. import keys
from ..flows import body_of, public_url
from . import labels

_RECORD = "toolmend"

logger = logging.getLogger(__name__)


def has(flow: http.HTTPFlow) -> bool:
    return _RECORD in flow.metadata


def store(flow: http.HTTPFlow, record: Record, model: str, called: Sequence[str] = ()) -> None:
    """`called` names the tool of each call that the client got."""
    flow.metadata[_RECORD] = storage.to_state(record)
    labels.by_findings(flow, record, model, called)


def load(flow: http.HTTPFlow) -> Record | None:
    """Raises FormatError."""
    if not has(flow):
        return None
    return _without_keys(flow, flow.metadata[_RECORD], body_of(flow.response))


def preview(flow: http.HTTPFlow, unfinished: Record) -> Record:
    """The record of a running flow, as `load` would give it."""
    return _without_keys(flow, storage.to_state(unfinished, with_bodies=True), b"")


def snapshot(unfinished: Record, model: str) -> dict[str, object]:
    """The metadata to save with a running flow, whose own bodies are not yet whole."""
    return {_RECORD: storage.to_state(unfinished, with_bodies=True), **labels.metadata_of(unfinished, model)}


def forget(flow: http.HTTPFlow) -> None:
    """Clear what an earlier run left on a flow that is being replayed."""
    if flow.metadata.pop(_RECORD, None):
        labels.clear(flow)


def reopen(flow: http.HTTPFlow) -> None:
    """Judge a saved flow afresh from its bytes."""
    try:
        if not flow.live:
            audit(flow)
    except FormatError as error:
        logger.warning("toolmend: %s", error)


def audit(flow: http.HTTPFlow) -> None:
    """Label a flow by its full report. Raises FormatError."""
    if record := load(flow):
        labels.by_report(flow, build(record))


def _without_keys(flow: http.HTTPFlow, state: dict[str, object], client: bytes) -> Record:
    state, client = keys.scrubbed(flow, [state, client])
    return storage.from_state(state, body_of(flow.request), client, public_url(flow))
