"""Decompresses a body as it arrives. mitmproxy does that only for whole ones."""

import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import brotli

from .. import limits

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["Decoder", "DecodingError", "zstd"]

_READ = 1 << 16
_MOST = limits.EXPANDED_BYTES


class DecodingError(Exception):
    pass


class _Brotli:
    """Brotli's decompressor, with the interface of the others."""

    unused_data = b""

    def __init__(self) -> None:
        self._inner = brotli.Decompressor()

    @property
    def eof(self) -> bool:
        return bool(self._inner.is_finished())

    def decompress(self, data: bytes, max_length: int) -> bytes:
        return bytes(self._inner.process(data, output_buffer_limit=max_length))


_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    **dict.fromkeys(("gzip", "x-gzip", "deflate"), lambda: zlib.decompressobj(zlib.MAX_WBITS | 32)),
    "br": _Brotli,
    "zstd": zstd.ZstdDecompressor,
}


class Decoder:
    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        self._member: Any = None

    @classmethod
    def for_header(cls, content_encoding: str) -> "Decoder | None":
        encoding = content_encoding.strip().lower()
        return None if encoding in ("", "identity", "none", "utf-8") else cls(encoding)

    def decode(self, data: bytes) -> Iterator[bytes]:
        """Raises DecodingError or LimitError."""
        for at in range(0, len(data), _READ):
            unread, room = data[at : at + _READ], _MOST
            while unread:
                if not self._member or self._member.eof:  # A body may be several members or frames.
                    self._member = self._open()
                try:
                    plain = self._member.decompress(unread, room)
                except (zlib.error, brotli.error, zstd.ZstdError) as error:
                    raise DecodingError(f"is not valid {self._encoding}: {error}") from None
                if (room := room - len(plain)) <= 0:
                    raise limits.LimitError("what 64 KiB of a compressed body may grow to", _MOST)
                yield plain
                unread = self._member.unused_data

    def _open(self) -> Any:
        if self._encoding not in _DECOMPRESSORS:
            raise DecodingError(f"is compressed in an unknown way: {self._encoding[:40]!r}")
        return _DECOMPRESSORS[self._encoding]()


def decoded(body: bytes, content_encoding: str, most: int) -> bytes:
    """A whole body decompressed, or as it is if it is damaged or grows past `most` bytes."""
    if (decoder := Decoder.for_header(content_encoding)) is None:
        return body
    plain = bytearray()
    try:
        for piece in decoder.decode(body):
            plain += piece
            if len(plain) > most:
                return body
    except (DecodingError, limits.LimitError):
        return body
    return bytes(plain)
