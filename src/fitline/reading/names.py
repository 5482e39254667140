"""Column names: cleaning them, and finding the one that a user means."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from fitline.errors import InputError

INVISIBLE = "[\x00\u200b\u200e\u200f\ufeff]"


@lru_cache(1 << 16)
def match_key(name: str) -> str:
    """The key by which names are matched, ignoring case, spaces and the # that starts a comment."""
    key = re.sub(rf"\s|{INVISIBLE}", "", unicodedata.normalize("NFKC", name)).casefold()
    return key.removeprefix("#") or key


def default_name(index: int) -> str:
    return f"column {index + 1}"


def clean_names(written: Iterable[str]) -> list[str]:
    """Names on one line, in NFC, none empty and none repeated."""
    names: dict[str, None] = {}
    copies = Counter[str]()
    for index, cell in enumerate(written):
        words = unicodedata.normalize("NFC", re.sub(INVISIBLE, "", cell)).split()
        name = stem = " ".join(words) or default_name(index)
        while name in names:
            copies[stem] += 1
            name = f"{stem} ({copies[stem] + 1})"
        names[name] = None
    return list(names)


def matches(name: str, names: Sequence[str]) -> list[str]:
    """The names that `name` may mean. An exact match wins, so that `B` and `b` stay two columns."""
    if name in names:
        return [name]
    key = match_key(name)
    return [other for other in names if match_key(other) == key]


def find(wanted: str | int, names: Sequence[str], noun: str = "column") -> str:
    """The name given by `wanted`, which is a name or a 1-based number."""
    found = matches(str(wanted), names)
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"{wanted!r} could be the {noun}s {listing(found)}. Spell it exactly.")
    key = match_key(str(wanted))
    if key.isdecimal():
        if 1 <= int(key) <= len(names):
            return names[int(key) - 1]
        raise InputError(f"There is no {noun} {key}: they are numbered from 1 to {len(names)}.")
    by_key = {match_key(name): name for name in names}
    near = difflib.get_close_matches(key, by_key, n=1) or [other for other in by_key if key and key in other]
    hint = f"Did you mean {by_key[near[0]]!r}?" if near else f"The {noun}s are {listing(names)}."
    raise InputError(f"There is no {noun} {wanted!r}. {hint}")


def find_each(wanted: Iterable[str | int], names: Sequence[str]) -> list[str]:
    """Like `find`, where one item may also list several columns with commas."""
    items = [[item] if isinstance(item, int) or matches(item, names) else re.split("[,，、]", item) for item in wanted]
    return list(dict.fromkeys(find(single, names) for item in items for single in item if single != ""))


def listing(names: Sequence[str], most: int = 20) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more
