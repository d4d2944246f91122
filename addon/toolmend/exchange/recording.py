"""Records a body in little memory, so that many long streams can run at once."""

from .. import limits
from .decoding import zstd

_SHARED_ROOM = limits.MIB  # For bytes that are not compressed yet. A reply that runs alone seldom fills it.
_LEAST_ROOM = 1 << 13
_TAIL_PIECES = 64


class Recording:
    """Pieces are kept as they come, and compressed when they fill the room. Events repeat, so little is left."""

    def __init__(self, others_running: int) -> None:
        self.size = 0
        self.cropped = False
        self._due = self._room = max(_SHARED_ROOM // (1 + others_running), _LEAST_ROOM)
        self._latest: list[bytes] = []
        self._blocks: list[bytes] = []

    def add(self, piece: bytes) -> None:
        self._latest.append(piece)
        self.size += len(piece)
        if self.size > self._due:
            self._compress()

    def whole(self) -> bytes:
        return b"".join([*map(zstd.decompress, self._blocks), *(() if self.cropped else self._latest)])

    def tail(self) -> bytes:
        return b"".join(self._latest[-_TAIL_PIECES:])

    def _compress(self) -> None:
        self._due, self.cropped = self.size + self._room, self.size > limits.CAPTURE_BYTES
        if not self.cropped:
            self._blocks.append(zstd.compress(b"".join(self._latest), level=1))
        self._latest = []
