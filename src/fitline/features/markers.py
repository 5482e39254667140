"""Marks by which a model knows rows that it has taken in already, without holding any."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import or_
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.core.keys import combine, scramble
from fitline.core.types import Array
from fitline.errors import InputError
from fitline.features.batches import Batches
from fitline.features.encoding import keys_of
from fitline.features.profile import Profile
from fitline.reading import FILE, Table

_MOST_MARKED, _FEWEST_MARKED = 64, 4  # rows in a fit or an update, and in each of its files
_MOST_SEARCHED = 5000  # rows of a sample, among which the marked ones are picked
_REMEDY = "Give it only new rows, or add --force (force=True in Python) if they are new."


class Intake(NamedTuple):
    """One file's rows."""

    checksum: int
    hashes: list[int]  # of a few of the rows
    repeat_chance: float  # that two rows are equal, as those of a few small whole numbers often are


@dataclass(frozen=True)
class Markers:
    columns: list[str]  # that are hashed
    intakes: list[Intake]

    def with_rows(self, profile: Profile) -> Markers:
        """These markers, and those of each file behind a profile."""
        sample = profile.sample.gather_every(1 + profile.sample.height // _MOST_SEARCHED)
        hashes = _hashes(self.columns, sample)
        chance = _repeat_chance(hashes)
        most = max(_FEWEST_MARKED, _MOST_MARKED // len(profile.checksums))
        files, starts = np.unique(sample[FILE].to_numpy(), return_index=True)
        intakes = [
            Intake(profile.checksums[file], np.unique(own)[:most].tolist(), chance)
            for file, own in zip(files, np.split(hashes, starts[1:]), strict=True)
        ]
        return replace(self, intakes=self.intakes + intakes)

    def refuse_known_rows(self, batches: Batches, profile: Profile) -> None:
        """Raise an error if the batches repeat a file that was taken in, or a good part of one."""
        # A sample holds other rows of each file, so only whole small files can be told apart by their hashes.
        intakes = Markers(self.columns, []).with_rows(profile).intakes
        files = [(each.checksum, *each.hashes) if profile.rows < _MOST_SEARCHED else each.checksum for each in intakes]
        if len(set(files)) < len(files):
            raise InputError(f"Two of the files hold the same rows, and the model would count them twice. {_REMEDY}")
        if not self.intakes:
            return
        marked = np.array([value for intake in self.intakes for value in intake.hashes], np.uint64)
        met: set[int] = batches.reduce("Checking", partial(_marked_among, self.columns, marked), or_)
        chance = intakes[0].repeat_chance  # measured on all these files together
        checksums = set(profile.checksums.values())
        for intake in self.intakes:
            hits = len(met.intersection(intake.hashes))
            is_same = hits == len(intake.hashes) and intake.checksum in checksums
            by_chance = profile.rows * max(chance, intake.repeat_chance)  # the share that fresh rows would meet
            overlaps = by_chance < 0.02 and hits >= (_FEWEST_MARKED + 4 if by_chance else 2)
            if is_same or overlaps:
                raise InputError(
                    f"The model already holds {'these' if is_same else 'some of these'} rows, and would count them "
                    f"twice. {_REMEDY}"
                )


def _hashes(columns: list[str], frame: pl.DataFrame) -> Array:
    """48 bits for each row, which any reader of JSON holds exactly."""
    return scramble(combine([keys_of(frame, name) for name in columns]), 0) >> np.uint64(16)


def _repeat_chance(hashes: Array) -> float:
    counts = np.unique(hashes, return_counts=True)[1]
    return float(counts @ (counts - 1) / len(hashes) ** 2)


def _marked_among(
    columns: list[str], marked: Array, file: int, frames: Iterator[pl.DataFrame], part: Table
) -> set[int]:
    met: set[int] = set()
    for frame in frames:
        hashes = _hashes(columns, frame)
        met.update(hashes[np.isin(hashes, marked)].tolist())
    return met
