"""Reads the model calls in a flow file or a HAR file, with no proxy running."""

import io
from collections.abc import Iterator

from mitmproxy import exceptions, http
from mitmproxy.io import FlowReader

from ...report.examine import examine
from ...report.record import FormatError, Record
from .. import keys
from ..flows import body_of, protocol_of, public_url
from .saved import load


def read_records(data: bytes) -> Iterator[Record]:
    """Raises FormatError."""
    try:
        flows = [flow for flow in FlowReader(io.BytesIO(data)).stream() if isinstance(flow, http.HTTPFlow)]
    except exceptions.FlowReadException as error:
        raise FormatError(f"mitmproxy cannot read it: {error}") from None
    for flow in flows:
        keys.conceal(flow)
        if record := load(flow) or _examine(flow):
            yield record


def _examine(flow: http.HTTPFlow) -> Record | None:
    protocol, reply = protocol_of(flow), body_of(flow.response)
    if protocol is None or flow.response is None or not reply:
        return None
    request = body_of(flow.request)
    return examine(protocol, keys.scrubbed(flow, reply), request, flow.response.status_code, public_url(flow))
