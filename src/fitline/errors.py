"""The errors and warnings that fitline raises on purpose."""


class InputError(ValueError):
    """Data, an option or a file that cannot be used. The message names the cause and the remedy."""


class DivergenceError(InputError):
    """A learning rate so large that descent moves away from the optimum."""

    cost_history: list[float]  # up to the point of giving up


class RankWarning(UserWarning):
    """Some columns repeat others, so the data cannot tell their coefficients apart."""


class ConvergenceWarning(UserWarning):
    """Descent stopped short of the optimum."""


class DataWarning(UserWarning):
    """Something in a table was skipped or assumed, where the result has no place to say so."""
