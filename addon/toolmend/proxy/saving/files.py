"""Reads the model requests in a flow file or a HAR file, with no proxy running."""

import io
import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from mitmproxy import exceptions, http
from mitmproxy.io import FlowReader

from ... import protocols
from ...report.examine import examine
from ...report.record import FormatError, Record
from .. import keys
from ..flows import body_of, public_url
from . import har, saved

logger = logging.getLogger(__name__)


def read_records(flow_file: bytes) -> list[Record]:
    """Raises FormatError."""
    try:
        flows = [flow for flow in FlowReader(io.BytesIO(flow_file)).stream() if isinstance(flow, http.HTTPFlow)]
    except exceptions.FlowReadException as error:
        raise FormatError(f"mitmproxy cannot read it: {error}") from None
    return list(_records_of(flows))


def read_har_records(text: str) -> list[Record]:
    """Raises FormatError."""
    return list(_records_of(har.read_flows(text)))


def _records_of(flows: Iterable[http.HTTPFlow]) -> Iterator[Record]:
    for number, flow in enumerate(flows, 1):
        keys.conceal(flow)
        try:
            if record := saved.load(flow) or _examine(flow):
                yield record
        except saved.EditedError:
            logger.warning("toolmend: flow %d was edited after it ran, and is left out", number)


def _examine(flow: http.HTTPFlow) -> Record | None:
    request, reply = body_of(flow.request), body_of(flow.response)
    identified = protocols.identify(flow.request.path, request) if flow.request.method == "POST" else None
    if identified is None or flow.response is None or not reply:
        return None
    record = examine(identified[0], keys.scrubbed(flow, reply), request, flow.response.status_code, public_url(flow))
    return replace(record, hide_keys=partial(keys.scrubbed, flow))
