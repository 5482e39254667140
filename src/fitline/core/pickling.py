"""Pickles that leave cached properties behind."""

from dataclasses import fields
from typing import Any


class Picklable:
    """For a dataclass with cached properties, which are cheaper to work out again than to send."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]
