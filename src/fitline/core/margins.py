"""What is kept of a digest that has more terms than rows, and so would be as large as the rows themselves."""

from dataclasses import dataclass

from fitline.core.digest import Digest
from fitline.core.extent import Extent
from fitline.core.types import Array


@dataclass(frozen=True, eq=False)
class Margins(Extent):
    """Each column and target by itself, under the names that a digest has for them."""

    log_weight: float
    column_means: Array
    column_squares: Array
    target_mean: Array
    total_squares: Array
    freedom: float  # rows less the coefficients that the fit spent, which only the digest could tell

    @classmethod
    def of(cls, digest: Digest, freedom: float) -> Margins:
        return cls(
            ranges=digest.ranges,
            rows=digest.rows,
            weight=digest.weight,
            log_weight=digest.log_weight,
            column_means=digest.column_means,
            column_squares=digest.column_squares,
            target_mean=digest.target_mean,
            total_squares=digest.total_squares,
            freedom=freedom,
        )
