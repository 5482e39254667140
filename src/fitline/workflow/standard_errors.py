"""The standard errors that a table's options call for, and the pass that gives them."""

from fitline.features.level_index import ErrorKeys
from fitline.features.roles import ColumnRoles
from fitline.fitting.adaptive import AnyFit
from fitline.fitting.fit import Fit
from fitline.fitting.train import least_squares
from fitline.inference.covariance import CLASSICAL, CLUSTER, HAC, ROBUST, Errors, sandwich
from fitline.workflow.options import FitOptions
from fitline.workflow.preparing import Prepared


def errors_wanted(options: FitOptions, roles: ColumnRoles) -> Errors:
    implied = CLASSICAL if not roles.key else HAC if roles.key.is_time else CLUSTER
    kind = options.errors or implied
    return Errors(kind, roles.key.name if roles.key and kind not in (CLASSICAL, ROBUST) else None)


def keys_for(errors: Errors) -> ErrorKeys | None:
    return ErrorKeys(errors.column, errors.kind == HAC) if errors.column else None


def errors_of(fit: AnyFit, wanted: Errors, prepared: Prepared) -> tuple[Errors, Errors]:
    """Those of the model, if it is least squares, and those of the plain line that may be shown as a guide to it."""
    if wanted.kind == CLASSICAL or not fit.has_digest or (isinstance(fit, Fit) and fit.spec.loss):
        return wanted, wanted
    source = prepared.source(keys_for(wanted), "Measuring the standard errors")
    line = sandwich(least_squares(fit, 1), source, wanted)
    if not fit.is_least_squares:
        return wanted, line
    return line if fit.degree == 1 else sandwich(least_squares(fit, fit.degree), source, wanted), line
