"""The lines under a text file's header. Small files with the same header are joined, and parsed as one."""

import io
from collections.abc import Callable, Iterator
from itertools import islice

from fitline.reading.blocks import TextFile
from fitline.reading.inputs import JOINED_FILES, SMALL_FILE, File


class Stream:
    def __init__(self, text: TextFile, start: int, heading: list[bytes]) -> None:
        """`heading` is the lines right above `start` that another file must have too."""
        self.texts, self._start, self._heading = [text], start, heading
        self._bytes, self._next_line = 0, start  # of the files joined so far
        self.fraction = 0.0

    def try_append(self, text: TextFile, may_join: Callable[[bytes], bool]) -> File | None:
        """Add a file's lines to the end, if it is small, has the same heading, and they `may_join` the others."""
        if not self._bytes:
            self._count(self.texts[0], may_join)
        first = self._next_line
        if not 0 < self._bytes < JOINED_FILES or not self._count(text, may_join):
            return None
        self.texts.append(text)
        return File(text.label, first, first - self._start)

    def _count(self, text: TextFile, may_join: Callable[[bytes], bool]) -> bool:
        whole, is_whole = next(text.blocks(SMALL_FILE))
        above, lines = _cut(whole, self._start - 1)
        if not (is_whole and lines and above[len(above) - len(self._heading) :] == self._heading and may_join(lines)):
            return False
        self._bytes += len(lines)
        self._next_line += _ended(lines).count(b"\n")
        return True

    def blocks(self, size: int) -> Iterator[tuple[bytes, bool]]:
        """Blocks of whole lines, each with whether it is the last."""
        skip = self._start - 1
        if len(self.texts) == 1:
            for block, is_last in self.texts[0].blocks(size):
                above, block = _cut(block, skip)
                skip -= len(above)
                self.fraction = self.texts[0].fraction
                yield block, is_last
            return
        joined = bytearray()
        for count, text in enumerate(self.texts, 1):
            joined += _ended(_cut(next(text.blocks(SMALL_FILE))[0], skip)[1])
            if len(joined) >= size or count == len(self.texts):
                self.fraction = count / len(self.texts)
                yield bytes(joined), count == len(self.texts)
                joined.clear()


def _cut(text: bytes, count: int) -> tuple[list[bytes], bytes]:
    """The first lines, and the rest."""
    lines = list(islice(io.BytesIO(text), count))
    return lines, text[sum(map(len, lines)) :]


def _ended(text: bytes) -> bytes:
    return text if text.endswith(b"\n") else text + b"\n"
