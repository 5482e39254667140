"""What a user can say about a file that its content leaves open."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Literal

from fitline.errors import InputError

Kind = Literal["number", "text", "date"]
Range = tuple[float, float]

_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class Conventions:
    """How a table was written, which settles the same doubts in later tables for the same model."""

    dates: str | None = None
    decimal: str | None = None
    na: Sequence[str] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    codes: Sequence[str] = ()  # the text columns in which NA is a category
    zones: Mapping[str, str] = field(default_factory=dict)  # of the date columns that had one
    first_years: Mapping[str, int] = field(default_factory=dict)  # of the century that two-digit years fall in
    encoding: str | None = None  # if it was not Unicode


@dataclass(frozen=True)
class Expected:
    """What is known of a table before it is read: from the user's options, or from a saved model."""

    measures: Sequence[str | int] = ()  # the target and the weight, which are never dates
    kinds: Mapping[str, Kind] = field(default_factory=dict)  # these override inference
    ranges: Mapping[str, Range] = field(default_factory=dict)  # of the model's numbers
    layouts: Sequence[Sequence[str]] = ()  # names for the columns of a file with no header, by their number
    conventions: Conventions | None = None
    every_row: bool = False  # each row is owed a result, so none that may be data is skipped

    @property
    def names(self) -> list[str]:
        """Those that the header should hold. A small number is a column's place, but a year may be its name."""
        named = [name for name in self.measures if isinstance(name, str) and not (name.isdecimal() and len(name) < 4)]
        return [*named, *self.kinds]


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line flag of the same name. `None` leaves it to the data."""

    sheet: str | None = None
    sep: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    header: int | None = None
    dates: str | None = None
    na: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in "sep", "encoding":
            if not isinstance(getattr(self, name), str | None):
                raise InputError(f"--{name} takes text, not {getattr(self, name)!r}.")
        sep = self.separator
        if sep is not None and (len(sep.encode()) != 1 or sep in '"\r\n'):
            raise InputError(f"--sep takes one ASCII character, 'tab' or 'space', not {self.sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.dates not in (None, "dmy", "mdy"):
            raise InputError(f"--dates takes 'dmy' or 'mdy', not {self.dates!r}.")
        if self.header is not None and not (isinstance(self.header, Integral) and self.header >= 0):
            raise InputError(f"--header takes the line of the names, or 0 for none, not {self.header!r}.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"--encoding {self.encoding!r} is unknown. Try utf-8 or cp1252.") from None

    @property
    def lines_above(self) -> int:
        """Those above the line that `header` gives, in which nothing is sought."""
        return max(0, (self.header or 0) - 1)

    @property
    def separator(self) -> str | None:
        """The character that `sep` stands for."""
        return self.sep and _NAMED_SEPARATORS.get(self.sep.lower(), self.sep)
