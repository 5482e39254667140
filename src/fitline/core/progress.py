"""How long work reports on itself."""

from collections.abc import Callable

Progress = Callable[[str, float | None], None]  # told the stage, and how much of it is done if that is known


def quietly(stage: str, done: float | None) -> None:
    """The `Progress` that shows nothing."""
