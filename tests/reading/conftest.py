import polars as pl
import pytest

from fitline.reading import Expected, ReadOptions, delimited, open_table
from fitline.views.wording import as_flag, sentence


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save):
    """Read a source, or a file with the given content, as (lists by name, notes)."""

    def read(source, columns=None, expected=None, every_row=False, **options):
        source = save(source) if isinstance(source, str | bytes) else source
        with open_table(source, ReadOptions(**options), Expected(kinds=expected or {}, every_row=every_row)) as table:
            values = pl.concat(table.batches(columns)).to_dict(as_series=False)
            return values, " ".join(sentence(note, as_flag) for note in table.remarks.notes)

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a file of some thousand rows span several blocks."""
    monkeypatch.setattr(delimited, "SAMPLE_BYTES", 1 << 16)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1 << 16)
