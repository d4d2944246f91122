"""Report on saved flows, HAR files or raw captures, without a proxy."""

import argparse
import json
import os
import re
import sys
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from .. import jsontext, limits
from ..report import reading
from ..report.capture import Capture, decode, read_captures
from ..report.examine import examine
from ..report.formats import FORMATS
from ..report.record import FormatError, Record
from ..report.report import Report, build
from ..report.wording import printable
from .terminal import has_colour, write

CLEAN, FAULTY, UNREADABLE = 0, 1, 2
_FLOW_FILE = re.compile(rb"\d+:\d+:")
_FENCE_LINE = re.compile(r"^```.*", re.MULTILINE)
_HAR_FILE = re.compile(r'\s*\{\s*"log"\s*:')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", nargs="*", help="without one, or with -, standard input is read")
    parser.add_argument("--request", metavar="FILE", help="the request's JSON body, or its tools, for a raw capture")
    formats = parser.add_mutually_exclusive_group()
    for name, description in (("json", "JSON"), ("html", "one self-contained page"), ("markdown", "a bug report")):
        formats.add_argument(f"--{name}", dest="format", action="store_const", const=name, help=f"print {description}")
    parser.add_argument(
        "--repaired",
        metavar="OUT",
        nargs="?",
        const="-",
        help="write the repaired reply to OUT, or in place of the report",
    )
    parser.epilog = "Exit status: 0 if all is clean, 1 if a reply is faulty, 2 if a file cannot be read."


def run(args: argparse.Namespace) -> int:
    records, status = [], CLEAN
    for name in args.files or ["-"]:
        try:
            records += _read(name, args.request)
        except FormatError as error:
            status = _complain(f"{'standard input' if name == '-' else name}: {error}")
    if any(record.via_gateway for record in records):  # Their reports show the provider's side too.
        records = [record for record in records if not record.is_behind_gateway]
    reports = [build(record) for record in records]
    if args.repaired and records:
        status = _write_repaired(records, args) or status
    if reports and args.repaired != "-":
        write(FORMATS[args.format or ("colour" if has_colour() else "text")](reports))
    return status or (CLEAN if not any(map(_is_faulty, reports)) else FAULTY)


def _is_faulty(report: Report) -> bool:
    """A reply that did not end has no verdict, but may have faults."""
    return report.verdict.badness > 0 or (report.verdict.badness < 0 and bool(report.summary.faults))


def _read(name: str, request_name: str | None) -> list[Record]:
    data = _bytes_of(name)
    text = None if _FLOW_FILE.match(data) else decode(data)
    if text is not None and not _HAR_FILE.match(text):
        return [_examine(capture, "" if name == "-" else name, request_name) for capture in read_captures(text)]
    if request_name:
        raise FormatError("it holds its own requests, and --request is only for a raw capture")
    from ..proxy.saving import files  # Importing mitmproxy takes longer than all the rest.

    if records := files.read_records(data) if text is None else files.read_har_records(text):
        return records
    raise FormatError("it holds no reply to a model request. A HAR file must be saved with its content")


def _examine(capture: Capture, name: str, request_name: str | None) -> Record:
    request = _read_request(request_name, capture) if request_name else b""
    return replace(examine(capture.protocol, capture.body, request, capture.status, name), remarks=capture.remarks)


def _read_request(name: str, capture: Capture) -> bytes:
    try:
        request = json.loads(_FENCE_LINE.sub("", decode(_bytes_of(name))))
    except (ValueError, RecursionError) as error:
        raise FormatError(f"the request in {name} cannot be read: {error}") from None
    request = {"tools": request} if isinstance(request, list) else request
    if not isinstance(request, dict):
        raise FormatError(f"{name} is neither a request's JSON body nor a list of tools")
    has_tools = bool(capture.protocol.read_request(request).context.tools)
    if request.get("tools") and not has_tools:
        raise FormatError(f"{name} holds no tools as a request of this reply's protocol, {capture.protocol.name}, does")
    if not request.keys() & {"messages", "input"}:
        if not has_tools or request.keys() & {"choices", "output"}:
            raise FormatError(f"{name} is no request: it has no `messages`, `input` or `tools`")
        request.setdefault("stream", not reading.is_plain(capture.body))  # Only tools were given, and so no mode.
    return jsontext.to_bytes(request)


def _bytes_of(name: str) -> bytes:
    if name == "-" and sys.stdin.isatty():
        raise FormatError("name a file, or pipe a capture in")
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            size = os.fstat(file.fileno()).st_size  # A pipe has none, so what is read is counted too.
            most = 0 if size > limits.FILE_BYTES else limits.FILE_BYTES // limits.MIB + 1
            pieces = list(islice(iter(partial(file.read, limits.MIB), b""), most))
    except OSError as error:
        raise FormatError(error.strerror) from None
    if max(size, sum(map(len, pieces))) > limits.FILE_BYTES:
        raise FormatError(str(limits.LimitError("a file", limits.FILE_BYTES)))
    return b"".join(pieces)


def _write_repaired(records: list[Record], args: argparse.Namespace) -> int:
    target = Path(args.repaired)
    if len(records) > 1:
        return _complain(f"--repaired writes one reply, and there are {len(records)}")
    if args.repaired == "-":
        write(records[0].client)
    elif target.exists() and any(
        Path(name).exists() and target.samefile(name) for name in filter(None, [*args.files, args.request])
    ):
        return _complain(f"--repaired would overwrite {target}, which is an input")
    elif target.exists() and not args.files:
        return _complain(f"--repaired would overwrite {target}; if that is the input, name it before --repaired")
    else:
        try:
            target.write_bytes(records[0].client)
        except OSError as error:
            return _complain(f"{target}: {error.strerror}")
    return CLEAN


def _complain(message: str) -> int:
    print(f"toolmend: {printable(message)}", file=sys.stderr)
    return UNREADABLE
