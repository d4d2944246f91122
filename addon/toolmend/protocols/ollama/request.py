"""Reads a request to `/api/chat`, which declares tools and history as chat completions does."""

from dataclasses import replace

from ...jsontext import Json, as_count, as_object
from ..chat_requests import read_context
from ..model import Request


def read_request(body: Json) -> Request:
    context = replace(read_context(body), json_format=bool(body.get("format")))
    limit = as_count(as_object(body.get("options")).get("num_predict")) or 0  # Less than 1 stands for none.
    return Request(body, context, limit if limit > 0 else None, streams_by_default=True)
