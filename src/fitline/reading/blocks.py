"""A text file, perhaps compressed and in any encoding, as blocks of whole lines in UTF-8."""

import codecs
import gzip
import re
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path

from fitline.errors import InputError
from fitline.reading.inputs import Input

_SHORT = 1 << 16


def blocks(source: Input, path: Path, encoding: str | None, size: int) -> Iterator[tuple[bytes, bool]]:
    """Blocks of about `size` bytes, each with whether it is the last, which holds any footer whole."""
    held = rest = b""
    for piece in _decoded(source, path, encoding, size):
        piece = rest + piece
        if b"\n" not in piece:  # old Macintosh line ends; the last CR may yet be half of a CRLF
            piece = piece[:-1].replace(b"\r", b"\n") + piece[-1:]
        cut = piece.rfind(b"\n") + 1
        block, rest = piece[:cut], piece[cut:]
        if held and len(block) >= _SHORT:
            yield held, False
            held = b""
        held += block
    yield held + rest, True


def _decoded(source: Input, path: Path, encoding: str | None, size: int) -> Iterator[bytes]:
    # Plain reads, since a memory-mapped file would count as resident memory.
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        total, decoder = path.stat().st_size, None
        try:
            while piece := _read_lines(stream, size):
                source.fraction = file.tell() / total
                if decoder is None and (encoding or not piece.isascii() or b"\0" in piece):
                    encoding = encoding or _detect(source, piece)
                    decoder = codecs.getincrementaldecoder(encoding)()
                yield decoder.decode(piece).removeprefix("\ufeff").encode() if decoder else piece
            if decoder:
                decoder.decode(b"", final=True)
        except UnicodeError as error:
            raise InputError(
                f"{source.label} is not valid {encoding} throughout. Name its encoding with --encoding."
            ) from error


def _read_lines(stream: BufferedIOBase, size: int) -> bytes:
    """At least `size` bytes, up to a line's end if one is near."""
    if isinstance(stream, gzip.GzipFile):
        return stream.read(size) + stream.readline(_SHORT)
    # Finding the end first saves a copy of the block, which costs a fifth as much as parsing it.
    start = stream.tell()
    stream.seek(start + size)
    size += len(stream.readline(_SHORT))
    stream.seek(start)
    return stream.read(size)


def _detect(source: Input, piece: bytes) -> str:
    import chardet

    # The ASCII cells would drown the evidence, but UTF-16, which has NULs, cannot be cut into cells.
    if b"\0" not in piece:
        lines = (line for line in piece.splitlines() if not line.isascii())
        piece = b" ".join(cell for line in lines for cell in re.split(rb"[,;\t]", line) if not cell.isascii())
    encoding = chardet.detect(piece, prefer_superset=True, encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"]
    if encoding is None:
        raise InputError(f"{source.label} is not text, Parquet or a workbook. Save it as one, or name its --encoding.")
    if not encoding.lower().startswith("utf"):
        source.note(f"Read the text as {encoding}; --encoding changes that.")
    return encoding
