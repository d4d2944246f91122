"""Records both sides of a reply in little memory, so that many long streams can run at once."""

from ... import limits
from .decoding import zstd

_SHARED_ROOM = limits.MIB  # For bytes that are not compressed yet. A reply that runs alone seldom fills it.
_LEAST_ROOM = 1 << 15


class Recording:
    """The caller appends to `upstream` and `client`, and calls `pack` once `due` bytes have come."""

    def __init__(self, others_running: int) -> None:
        self.upstream: list[bytes] = []
        self.client: list[bytes] = []
        self.due = self._room = max(_SHARED_ROOM // (1 + others_running), _LEAST_ROOM)
        self.cropped = False
        self._blocks: list[tuple[bytes, bytes]] = []

    def pack(self, size: int) -> None:
        """Compress what has been appended. Events repeat so much that little is left."""
        self.due, self.cropped = size + self._room, size > limits.CAPTURE_BYTES
        if not self.cropped:
            upstream = _packed(self.upstream)
            self._blocks.append((upstream, upstream if self.client == self.upstream else _packed(self.client)))
        self.upstream.clear()
        self.client.clear()

    def sides(self) -> tuple[bytes, bytes]:
        """What the upstream sent, and what the client got."""
        upstream = self._side(0, self.upstream)
        same = self.client == self.upstream and all(sent is got for sent, got in self._blocks)
        return upstream, upstream if same else self._side(1, self.client)

    def _side(self, side: int, latest: list[bytes]) -> bytes:
        return b"".join([*(zstd.decompress(block[side]) for block in self._blocks), *(() if self.cropped else latest)])


def _packed(pieces: list[bytes]) -> bytes:
    return bytes(zstd.compress(b"".join(pieces), level=1))
