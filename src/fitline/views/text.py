"""Numbers and users' text, made fit to read."""

import math
import re

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str, most: int | None = None) -> str:
    """With no character that a terminal would obey, and cut to a length."""
    text = _CONTROL.sub(lambda match: " " if match[0].isspace() else repr(match[0])[1:-1], text)
    return text if most is None or len(text) <= most else text[: most - 1] + "…"


def number(value: float | None, digits: int = 4) -> str:
    if value is None or math.isnan(value):
        return ""
    if 10**digits <= abs(value) < 1e10:
        return f"{value:,.0f}"
    return f"{value:,.{digits}g}"


def score(value: float | None) -> str:
    return number(value, 3) if value is None or not abs(value) < 100 else f"{value:.4f}"


def p_value(value: float) -> str:
    return "<0.0001" if value < 1e-4 else "" if math.isnan(value) else f"{value:.4f}"
