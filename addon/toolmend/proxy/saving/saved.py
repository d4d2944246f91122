"""Keeps a record on its flow, where `-w` saves it."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from mitmproxy import http

from ...report import storage
from ...report.record import FormatError, Record
from ...report.report import build
from ...report.summary import summarize
from .. import keys
from ..flows import body_of, public_url
from . import labels

_RECORD = "toolmend"

logger = logging.getLogger(__name__)


class EditedError(FormatError):
    """The flow's bodies are no longer those that its record is about."""


def state_of(flow: http.HTTPFlow) -> storage.State | None:
    return flow.metadata.get(_RECORD)


def has(flow: http.HTTPFlow) -> bool:
    return _RECORD in flow.metadata


def size_of(flow: http.HTTPFlow) -> int:
    """About how many bytes of replies a flow's record holds."""
    replies = [each.get("reply") for each in (state_of(flow) or {}).get("tries", ())]
    return sum(len(reply or b"") for reply in (*replies, flow.response and flow.response.raw_content))


def store(flow: http.HTTPFlow, record: Record, model: str, called: Sequence[str] = ()) -> None:
    """`called` names the tool of each call that the client got."""
    own = _bodies(flow)
    if own == keys.scrubbed(flow, [record.request_body, record.client]):
        flow.metadata[_RECORD] = storage.to_state(record) | {"checksums": _checksums(own)}
    else:  # Another addon has changed one.
        flow.metadata[_RECORD] = storage.to_state(record, with_bodies=True)
    labels.write(flow, summarize(record, model, called))


def load(flow: http.HTTPFlow) -> Record | None:
    """Raises FormatError."""
    return None if (state := state_of(flow)) is None else read(flow, state)


def read(flow: http.HTTPFlow, state: storage.State) -> Record:
    """The record in a state of this flow's, with none of its keys. Raises FormatError."""
    request, client = own = _bodies(flow)
    if state.get("checksums") not in (None, _checksums(own)):
        if flow.response is None and flow.is_replay == "request":
            raise EditedError("this flow is waiting for its Replay")
        raise EditedError("this flow was edited after it ran. Replay it to judge it afresh, or Revert it")
    record = storage.from_state(keys.scrubbed(flow, state), request, client, public_url(flow))
    return replace(record, hide_keys=partial(keys.scrubbed, flow))


def snapshot(unfinished: Record, model: str) -> dict[str, object]:
    """The metadata to save with a running flow, whose own bodies are not yet whole."""
    return {_RECORD: storage.to_state(unfinished, with_bodies=True), **labels.metadata_of(summarize(unfinished, model))}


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
        labels.write(flow, build(record).summary)


def _bodies(flow: http.HTTPFlow) -> list[bytes]:
    return list(keys.scrubbed(flow, [body_of(flow.request), body_of(flow.response)]))


def _checksums(bodies: list[bytes]) -> list[int]:
    """mitmproxy tells addons of no edit, so a record tells by these whether the flow's bodies are still its own."""
    return [zlib.crc32(body) for body in bodies]
