"""The lines under a text file's header. Small files with the same header are joined, and parsed as one."""

import io
from collections.abc import Callable, Iterator
from itertools import islice

from fitline.reading.blocks import TextFile
from fitline.reading.inputs import JOINED_FILES, SMALL_FILE, File

# From a file's lines and the stream's number for the first: those that others may follow, or None if none may.
Trim = Callable[[bytes, int], bytes | None]


class Stream:
    def __init__(self, text: TextFile, start: int, header: list[bytes]) -> None:
        self._texts, self._start, self._header = [text], start, header
        self._lengths: list[int] = []  # in bytes, of each joined file's rows
        self._bytes, self._next_line = 0, start
        self.fraction = 0.0

    @property
    def encoding(self) -> str | None:
        """The first file's, if it is not Unicode."""
        found = self._texts[0].encoding
        return None if not found or found.lower().startswith(("utf", "ascii")) else found

    def take(self, text: TextFile, files: list[File], trim: Trim) -> bool:
        """Add a file's rows to the end, and the file to `files`, if it is small and has the same header."""
        if self._bytes >= JOINED_FILES or not (self._lengths or self._add(self._texts[0], trim)):
            self._bytes = JOINED_FILES
            return False
        files.append(File(text.label, text.path, self._next_line, self._next_line - self._start))
        if not self._add(text, trim):
            files.pop()
            return False
        self._texts.append(text)
        return True

    def _add(self, text: TextFile, trim: Trim) -> bool:
        whole, is_whole = next(text.blocks(SMALL_FILE))
        above, lines = _cut(whole, self._start - 1)
        if not is_whole or not lines or above[len(above) - len(self._header) :] != self._header:
            return False
        if (rows := trim(lines, self._next_line)) is None:
            return False
        self._lengths.append(len(rows))
        self._bytes += len(rows)
        self._next_line += _ended(rows).count(b"\n")
        return True

    def blocks(self, size: int) -> Iterator[tuple[bytes, bool]]:
        """Blocks of whole lines, each with whether it is the last."""
        return self._joined_blocks(size) if len(self._texts) > 1 else self._own_blocks(size)

    def _own_blocks(self, size: int) -> Iterator[tuple[bytes, bool]]:
        text, skip = self._texts[0], self._start - 1
        for block, is_last in text.blocks(size):
            above, block = _cut(block, skip)
            skip -= len(above)
            self.fraction = text.fraction
            yield block, is_last

    def _joined_blocks(self, size: int) -> Iterator[tuple[bytes, bool]]:
        block = bytearray()
        for count, (text, length) in enumerate(zip(self._texts, self._lengths, strict=True), 1):
            whole, _ = next(text.blocks(SMALL_FILE))
            block += _ended(_cut(whole, self._start - 1)[1][:length])
            is_last = count == len(self._texts)
            if len(block) >= size or is_last:
                self.fraction = count / len(self._texts)
                yield bytes(block), is_last
                block.clear()


def _cut(text: bytes, count: int) -> tuple[list[bytes], bytes]:
    """The first lines, and the rest."""
    lines = list(islice(io.BytesIO(text), count))
    return lines, text[sum(map(len, lines)) :]


def _ended(text: bytes) -> bytes:
    return text if text.endswith(b"\n") else text + b"\n"
