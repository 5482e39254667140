"""All that a fit needs of its rows: the weighted sums of products of the constant, the target and the terms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np
from scipy.sparse import csr_array

from fitline.adaptive.inputs import CODES, Input, Sample
from fitline.adaptive.products import ONE, Features
from fitline.core.threads import spread
from fitline.core.types import Array

FIRST_TERM = 2  # after the lines of the constant and the target
_CHUNK = 2048  # rows


@dataclass(frozen=True, eq=False)
class ManyLevels:
    """The inputs that are codes. Their levels are numbered end to end, and never become columns."""

    places: list[int]  # among the inputs
    starts: Array  # of each one's levels, and last the number of all

    @classmethod
    def of(cls, inputs: Sequence[Input]) -> ManyLevels:
        places = [place for place, each in enumerate(inputs) if each.kind == CODES]
        return cls(places, np.cumsum([0, *(inputs[place].levels for place in places)]))

    @property
    def count(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def owners(self) -> Array:
        return np.repeat(np.arange(len(self.places)), np.diff(self.starts))

    def indicators(self, values: Array) -> csr_array:
        """Rows × levels, in which an unknown level is all 0."""
        codes = values[self.places].T.astype(np.intp, order="C")
        is_known = (codes >= 0) & (codes < np.diff(self.starts))
        levels = ((codes + self.starts[:-1]) * is_known).ravel()
        bounds = np.arange(len(codes) + 1) * len(self.places)
        return csr_array((is_known.ravel().astype(float), levels, bounds), (len(codes), self.count))


@dataclass(frozen=True, eq=False)
class Sums:
    """With `Z = [1, target, terms]`: `Z.T @ (w * Z)`, and the sum of `w * Z` at each of the many levels."""

    gram: Array
    by_level: Array

    def merge(self, other: Sums) -> Sums:
        return Sums(self.gram + other.gram, self.by_level + other.by_level)

    @property
    def weight(self) -> float:
        return float(self.gram[0, 0])

    @cached_property
    def means(self) -> Array:
        return np.asarray(self.gram[0] / self.weight)

    @cached_property
    def centred(self) -> Array:
        return np.asarray(self.gram - np.outer(self.gram[0], self.means))

    @property
    def squares(self) -> Array:
        """Of each line, about its mean."""
        return self.centred.diagonal()

    def squared_error(self, intercept: float, coefficients: Array) -> float:
        """Of a fit, whose terms beyond these sums' own were 0 in their rows."""
        weights = np.append([intercept, -1.0], coefficients)[: len(self.gram)]
        return max(float(weights @ self.gram @ weights), 0.0)

    def only(self, is_kept: Array) -> Sums:
        """With just these terms."""
        if is_kept.all():
            return self
        lines = np.flatnonzero(np.append(np.ones(FIRST_TERM, bool), is_kept))
        return Sums(self.gram[lines][:, lines], self.by_level[:, lines])

    def with_line(self, line: int, sums: Sums) -> Sums:
        """With another line in this place, whose `sums` are its products with each."""
        gram, by_level = self.gram.copy(), self.by_level.copy()
        gram[line], gram[:, line], by_level[:, line] = sums.gram[0], sums.gram[0], sums.by_level[:, 0]
        return Sums(gram, by_level)

    def followed_by(self, later: Sums) -> Sums:
        """With further lines, whose sums are their products with all."""
        size = len(self.gram)
        return Sums(np.block([[self.gram, later.gram[:, :size].T], [later.gram]]), np.c_[self.by_level, later.by_level])


@dataclass(frozen=True, eq=False)
class FewRows:
    """The lines themselves, centred and times `sqrt(w)`, where they are far more than the rows."""

    lines: Array
    means: Array
    weight: float

    @cached_property
    def squares(self) -> Array:
        return np.asarray(np.vecdot(self.lines, self.lines))


@dataclass(frozen=True, eq=False)
class Design:
    features: Features
    terms: Array
    many: ManyLevels

    def lines(self, sample: Sample) -> Array:
        lines = self.features.terms(sample.values, np.concatenate([np.full((FIRST_TERM, 3), ONE), self.terms]))
        lines[1] = sample.y
        return lines

    def sums(self, sample: Sample, wanted: slice | None = None) -> Sums:
        """Of all the lines, or the products of just the `wanted` ones with all."""
        return reduce(Sums.merge, spread(partial(self._sums, wanted), list(chunks_of(sample))))

    def _sums(self, wanted: slice | None, chunk: Sample) -> Sums:
        lines = self.lines(chunk)
        own = lines if wanted is None else lines[wanted]
        by_level = np.zeros((0, len(own)))
        if self.many.places:
            by_level = self.many.indicators(chunk.values).T @ chunk.weighed(own).T
        if chunk.weights is not None:
            lines *= np.sqrt(chunk.weights)
        return Sums(own @ lines.T, by_level)

    def few_rows(self, sample: Sample) -> FewRows:
        lines = self.lines(sample)
        weights = sample.weighed(np.ones(sample.size))
        means = lines @ weights / weights.sum()
        return FewRows((lines - means[:, None]) * np.sqrt(weights), means, float(weights.sum()))


def chunks_of(sample: Sample) -> Iterator[Sample]:
    count = -(-sample.size // _CHUNK)
    count += count % 2 if count > 1 else 0  # even, so that two threads end together
    return (sample.take(slice(sample.size * i // count, sample.size * (i + 1) // count)) for i in range(count))
