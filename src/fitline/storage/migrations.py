"""Each earlier format of the model file, rewritten as the next one."""

import re
from collections.abc import Callable

import numpy as np

from fitline.core.digest import Digest
from fitline.fitting.train import own_continuation
from fitline.storage.fields import Document, numbers, plain, real
from fitline.storage.fit import dump_continuation, load_seen, load_spec


def _from_version_1(old: Document) -> Document:
    model = old["model"]
    objective, polynomial = model["objective"], model["polynomial"]
    spec = {
        **model["terms"],
        "fit_intercept": objective["fit_intercept"],
        "normalize": objective["normalize"],
        "extrapolation": "linear" if model["straight_beyond"] else "polynomial",
        "penalty": {"name": "ridge", "strength": objective["alpha"]} if objective["alpha"] else None,
        "loss": None,
        "solver": model["solver"],
    }
    # The slopes beyond the range were worked out from the digest on each load.
    loaded = load_spec(spec)
    targets = numbers(polynomial, "theta", loaded.terms.size, -1).shape[1]
    training = {name: model[name] for name in ("rows", "weight", "ranges", "digest", "solution")} | {"margins": None}
    seen = load_seen(training, loaded.terms, targets)
    continuation = own_continuation(loaded, seen) if isinstance(seen, Digest) else None
    # A row of unknown weight had the mean weight in a table, and weight 1 in an estimator.
    usual_weight = seen.weight / seen.rows if old["kind"] == "table" and old["preparation"]["weight"] else 1.0
    new = {
        "kind": old["kind"],
        "spec": spec,
        "predictor": {
            "terms": plain(loaded.terms.listed()),
            "continuation": plain(dump_continuation(continuation)),
            **polynomial,
        },
        "training": {
            **training,
            "weights": {"weights": [usual_weight], "counts": [seen.rows]},
            "calibration": [_calibration_from_version_1(each) for each in model["calibration"]],
        },
    }
    if old["kind"] != "table":
        return new | {"estimator": {**old["estimator"], "validation": None}}
    if not isinstance(seen, Digest):
        raise ValueError("it lacks a digest")
    new["predictor"]["preparation"] = _preparation_from_version_1(old["preparation"])
    return new | {"findings": _findings_from_version_1(old["findings"], seen), "origin": _origin_from_version_1(old)}


def _calibration_from_version_1(old: Document) -> Document:
    spreads = numbers(old, "spreads", -1)
    typical = float(np.sqrt(np.mean(spreads**2)))
    errors = {
        "factors": [{"column": None, "knots": old["knots"], "sizes": spreads / typical}] if typical else [],
        "levels": old["levels"],
        "quantiles": numbers(old, "quantiles", -1) * typical,
    }
    return {
        "errors": errors,
        "unweighted": None,
        "horizon": None,
        "ignores_weights": False,
        "leverage": 0,
        "bias": 0,
        "dependence": 1,
    }


def _preparation_from_version_1(old: Document) -> Document:
    return {
        **{name: old[name] for name in ("target", "log_target", "weight", "drop_gaps")},
        "encodings": [{**each, "codes": [], "bounds": None} for each in old["encodings"]],
        "target_codes": [],
        "columns": [{"name": name, "kind": kind} for name, kind in old["columns"]],
        "local_time": False,
    }


def _findings_from_version_1(old: Document, digest: Digest) -> Document:
    verdict, weight, total = old["verdict"], digest.weight, digest.total_squares
    sums = {"rows": digest.rows, "weight": weight, "mean": digest.target_mean, "total_squares": total}
    sums["absolute"] = [real(old, "cv_mae") * weight]
    return {
        "verdict": {**verdict, "evidence": _quoted(verdict["evidence"]), "next_step": _quoted(verdict["next_step"])},
        "validation": _validation_from_version_1(old["validation"]),
        "training": {"r2": old["train_r2"], "rmse": old["train_rmse"], "mae": old["train_mae"]},
        "held_out": sums | {"squares": (1 - real(verdict, "cv_r2")) * total},
        "held_out_in_units": sums | {"squares": [real(old, "cv_rmse") ** 2 * weight]},
        "by_degree": [{**row, "lasso": 0} for row in old["by_degree"]],
        "outliers": {"rows": 0, "worst": [], "are_set_aside": False},
        "rows_searched": digest.rows,
        "rows_dropped": old["rows_dropped"],
        "notes": [_quoted(sentence) for sentence in old["notes"]],
        "update_notes": [],
    }


def _quoted(sentence: str) -> Document:
    codes = {
        "Categories: ": "categories",
        "Rows were added later": "sample",
        "Cross-validation, medians": "sample",
        "Gaps got": "filled_gaps",
    }
    code = next((code for start, code in codes.items() if sentence.startswith(start)), "quoted")
    return {"code": code, "template": "$sentence", "values": {"sentence": sentence}}


def _validation_from_version_1(label: str) -> Document:
    if label.startswith("on later "):
        return {"kind": "later", "splits": 5, "column": label.removeprefix("on later ")}
    splits, _, group = label.partition(" folds")
    return {"kind": "groups" if group else "shuffled", "splits": int(splits), "column": group[len(" by ") :] or None}


def _origin_from_version_1(old: Document) -> Document:
    layout = old["preparation"]["layout"]
    # Only a note names the constant columns, and nothing holds their values.
    left_out = next((note for note in old["findings"]["notes"] if note.startswith("Left out: ")), "")
    constants = [name for name in layout if re.search(rf"[:,] {re.escape(name)} \(constant\)", left_out)]
    columns = [name for name, _ in old["preparation"]["columns"]]
    return {
        "layout": layout,
        "shuffle": False,
        "conventions": {
            **old["preparation"]["conventions"],
            "zones": {},
            "first_years": {},
            "encoding": None,
        },
        "constants": [{"name": name, "kind": "text", "value": None} for name in constants],
        "markers": {"columns": [*columns, old["preparation"]["target"]], "intakes": []},
    }


MIGRATIONS: dict[int, Callable[[Document], Document]] = {1: _from_version_1}
