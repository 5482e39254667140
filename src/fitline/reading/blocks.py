"""A text file, perhaps compressed and in any encoding, as blocks of whole lines in UTF-8."""

import codecs
import gzip
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from fitline.errors import InputError

LONGEST_LINE = 1 << 22  # bytes
_SHORT = 1 << 16
_FEWEST_LINES = 8
_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_CODE_PAGES = ["cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "mac-roman"]
_EAST_ASIAN = ["gb18030", "big5", "cp932", "euc-jp", "cp949"]
_NOT_WESTERN = rb"[\x81\x8d\x8f\x90\x9d]"  # bytes that Windows-1252 lacks
_BY_CHANCE = 0.02  # the confidence that a lone µ or ° gives a script; Windows-1252 is then likeliest by far


class TextFile:
    """`encoding` is the user's word. Otherwise it is detected, and if not Unicode it is the `usual` one, if any."""

    def __init__(self, label: str, path: Path, encoding: str | None, usual: str | None) -> None:
        self.label, self.path, self.encoding, self.usual = label, path, encoding, usual
        self.fraction = 0.0

    @property
    def legacy(self) -> str | None:
        """The encoding, once it has proved not to be Unicode."""
        return None if not self.encoding or self.encoding.lower().startswith(("utf", "ascii")) else self.encoding

    def head(self, size: int, most: int) -> list[bytes]:
        """The lines in the first block, or in more if they are very long, up to so many."""
        lines: list[bytes] = []
        for block, _ in self.blocks(size):
            lines += islice(io.BytesIO(block), most - len(lines))
            if len(lines) >= min(most, _FEWEST_LINES):
                break
        return lines

    def blocks(self, size: int) -> Iterator[tuple[bytes, bool]]:
        """Blocks of about `size` bytes, each with whether it is the last. A short end joins the one before."""
        held = rest = b""
        for piece in self._decoded(size):
            piece = _regular_ends(rest + piece)
            self._check_lines(piece)
            cut = piece.rfind(b"\n") + 1
            block, rest = piece[:cut], piece[cut:]
            if held and len(block) >= _SHORT:
                yield held, False
                held = b""
            held += block
        yield held + rest.replace(b"\r", b"\n"), True

    def _check_lines(self, piece: bytes) -> None:
        start = 0
        while len(piece) - start > LONGEST_LINE:
            if not (start := piece.rfind(b"\n", start, start + LONGEST_LINE + 1) + 1):
                raise InputError(
                    f"{self.label} has a line of over {LONGEST_LINE >> 20} MB, which is the limit. "
                    "Check that it is a table with one row on each line, or save fewer columns."
                )

    def _decoded(self, size: int) -> Iterator[bytes]:
        # Plain reads, since a memory-mapped file would count as resident memory.
        with self.path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            total, decoder = self.path.stat().st_size, None
            try:
                for piece in _pieces(stream, size, total):
                    self.fraction = file.tell() / total
                    if decoder is None and (self.encoding or not piece.isascii() or b"\0" in piece):
                        self.encoding = self.encoding or self._detect(piece)
                        decoder = codecs.getincrementaldecoder(self.encoding)()
                    yield decoder.decode(piece).removeprefix("\ufeff").encode() if decoder else piece
                if decoder:
                    decoder.decode(b"", final=True)
            except UnicodeError as error:
                raise InputError(
                    f"{self.label} is not valid {self.encoding} throughout. Name its encoding with --encoding."
                ) from error

    def _detect(self, piece: bytes) -> str:
        import chardet

        # The ASCII cells would drown the evidence, but UTF-16, which has NULs, cannot be cut into cells.
        if b"\0" not in piece:
            cells = (cell for line in piece.splitlines() if not line.isascii() for cell in re.split(rb"[,;\t]", line))
            piece = b"".join(dict.fromkeys(cell + b" " for cell in cells if not cell.isascii()))
        candidates = _UNICODE + ([self.usual] if self.usual else _CODE_PAGES + _EAST_ASIAN)
        guess = chardet.detect(piece, include_encodings=candidates)
        if guess["encoding"] is None:
            raise InputError(
                f"{self.label} is not text, Parquet or a workbook. Save it as one, or name its --encoding."
            )
        is_telling = guess["confidence"] > _BY_CHANCE or self.usual or re.search(_NOT_WESTERN, piece)
        return guess["encoding"] if is_telling else "Windows-1252"


def _regular_ends(piece: bytes) -> bytes:
    """With LF for a lone CR, and for CR CR LF. A CR at the very end may yet be followed by its LF."""
    if b"\r" not in piece or piece.count(b"\r") == piece.count(b"\r\n"):
        return piece
    lines = piece.rstrip(b"\r")
    return lines.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n") + piece[len(lines) :]


def _pieces(stream: io.BufferedIOBase, size: int, total: int) -> Iterator[bytes]:
    """Each of at least `size` bytes, up to a line's end if one is near."""
    if isinstance(stream, gzip.GzipFile):
        yield from iter(lambda: stream.read(size) + stream.readline(_SHORT), b"")
        return
    # Finding the end first saves a copy of the block, which costs a fifth as much as parsing it.
    while (start := stream.tell()) + size < total:
        stream.seek(start + size)
        length = size + len(stream.readline(_SHORT))
        stream.seek(start)
        yield stream.read(length)
    if piece := stream.read():
        yield piece
