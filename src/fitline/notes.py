"""What a fit has to say beside its numbers, as data. `views.wording` turns it into sentences."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Option:
    """An option that a note advises, by its Python name. Views write it as a flag or as a keyword."""

    name: str
    value: str | int | None = None


Value = str | int | float | list[str] | Option


@dataclass(frozen=True)
class Note:
    """A `code` that programs can test, a `template` with `$name` for each of its `values`, and those.

    The template stands beside the check that finds the matter, and travels in the model file.
    """

    code: str
    template: str
    values: Mapping[str, Value]


def note(code: str, template: str, /, **values: Value) -> Note:
    return Note(code, template, values)


def quoted(code: str, sentence: str) -> Note:
    """A note of a sentence that is already worded."""
    return note(code, "$sentence", sentence=sentence)


def counted(count: int, noun: str) -> str:
    """Such as `1 row` or `1,200 rows`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
