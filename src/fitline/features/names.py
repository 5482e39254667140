"""What a column's name says about its job, and when two labels are the same."""

import re

_COUNTER = re.compile(r"(?i)^(#|no|nr|num|number|obs|observation|record|column 1|unnamed: \d+)\W*$")
_ID = re.compile(
    r"""(?xi)
    ^(row|row[\W_]?names?|index|idx|serial|seq|sequence|order|instant|s[ ./]?no|s/n|序号|编号)\W*$
    | ^(row|record|serial|sr|sl|case|order|invoice)[\W_]*(no|nr|num|number|index|id)\W*$
    | (^|[\W_])(id|uuid|key)\W*$ | ^id[\W_] | (?-i:[a-z]I[dD])$"""
)
_UNIT = re.compile(r"(?i)^(subject|patient|participant|firm|company|store|site|school|plot|block|batch|run)\W*$")
_DATED = r"year|yr|date|datetime|timestamp|y{2,4}mm(?:dd)?|year[\W_]?month|jahr|datum|année|año|ano|fecha|年份?|日期"
_CALENDAR = r"period|quarter|qtr|month|week|day|tag|monat|mois|jour|mes|día"
_CLOCK = r"t|time|elapsed|step|epoch|hour|minute|second|zeit|时间"
_UNITS = r"no|nr|num|number|index|m?s|secs?|min|h|hrs?|days|\(.*\)"
_TIME = rf"(?i)^(?:(?:decimal|calendar|fiscal|elapsed)[\W_]?)?(?:{{}})s?(?:[\W_]+(?:{_UNITS}))?\W*$"


def folded(label: str) -> str:
    """What `Yes`, `yes` and `yes.` have in common."""
    return label.lower().removesuffix(".")


def names_an_id(name: str) -> bool:
    return _ID.search(name) is not None


def names_a_unit(name: str) -> bool:
    """Whether the name is that of something that is often numbered, such as `subject`."""
    return _UNIT.search(name) is not None


def names_a_counter(name: str) -> bool:
    return _COUNTER.search(name) is not None


def names_a_date(name: str) -> bool:
    """Whether the name is that of a time which never comes round again, such as `year`."""
    return re.match(_TIME.format(_DATED), name) is not None


def names_a_period(name: str) -> bool:
    """Whether the name is that of a part of the calendar, such as `month`, which may come round again."""
    return re.match(_TIME.format(_CALENDAR), name) is not None


def names_a_time(name: str) -> bool:
    """Whether the name is that of any time, even that of an experiment's stopwatch."""
    return re.match(_TIME.format(f"{_DATED}|{_CALENDAR}|{_CLOCK}"), name) is not None
