"""Whether a model under- or overfits, and what to do next. `judge` rules on the evidence that `weigh` gathers."""

from dataclasses import dataclass

from fitline.notes import Note, Option, note

VERDICTS = "suspect_rows", "no_signal", "underfit", "overfit", "weak", "needs_more_data", "good"
_OVERFIT_GAP, _DATA_GAP = 0.25, 0.05
_WEAK_R2, _USABLE_R2 = 0.2, 0.9
FEWEST_ROWS = 20


@dataclass(frozen=True)
class Evidence:
    """All that a verdict rests on."""

    train_r2: float
    cv_r2: float
    cv_r2_std: float  # over the splits
    gap: float  # how much of the training R² is lost on held-out rows
    has_signal: bool
    best_degree: int
    is_forecast: bool = False  # the held-out rows come later than the training rows
    beats_last_value: bool = True  # of a series
    gain: float = 0.0  # the cross-validated R² that a higher degree or a lower penalty would add
    rivals_tried: bool = False
    setting: str = "Across the folds, "  # in which the scores were taken
    is_stale: bool = False  # the degree was chosen on far fewer rows than the model has now
    richer: Note | None = None  # the step to a richer model that does clearly better
    safer: Note | None = None  # the step to a simpler one that does better
    obstacle: Note | None = None  # what stands in the way of a better score, if not the columns


@dataclass(frozen=True)
class Verdict:
    verdict: str  # one of VERDICTS
    evidence: Note
    next_step: Note
    train_r2: float
    cv_r2: float
    cv_r2_std: float
    gap: float
    gain: float
    best_degree: int
    doubling_gain: float  # the cross-validated R² that twice the rows would add, roughly


def judge(evidence: Evidence) -> Verdict:
    # Held-out error exceeds the noise by as much as training error falls below it, and that excess goes as 1 / rows.
    doubling_gain = min(max(evidence.gap, 0) / 4, 1 - evidence.cv_r2)
    verdict, finding, step = _rule(evidence, doubling_gain)
    held_out = "later" if evidence.is_forecast else "held-out"
    scores = f"{evidence.setting}R² is $train on training rows and $held_out on {held_out} rows"
    return Verdict(
        verdict=verdict,
        evidence=note(verdict, finding.replace("$scores", scores), train=evidence.train_r2, held_out=evidence.cv_r2),
        next_step=step,
        train_r2=evidence.train_r2,
        cv_r2=evidence.cv_r2,
        cv_r2_std=evidence.cv_r2_std,
        gap=evidence.gap,
        gain=evidence.gain,
        best_degree=evidence.best_degree,
        doubling_gain=doubling_gain,
    )


def _rule(evidence: Evidence, doubling_gain: float) -> tuple[str, str, Note]:
    """The first verdict that holds, the template of its finding, and the next step."""
    if not evidence.has_signal:
        finding = "No degree or penalty predicts held-out rows better than the mean does, beyond chance."
        if not evidence.rivals_tried:
            finding = "The model predicts held-out rows no better than the mean does, beyond chance."
        step = evidence.obstacle or note("better_columns", "Find better columns: these do not explain the target.")
        return "no_signal", finding, _LEADING_COLUMNS if evidence.is_forecast else step
    if evidence.richer:
        return "underfit", "$scores, but a richer model does clearly better.", evidence.richer
    if evidence.gap > _OVERFIT_GAP:
        step = (
            _LEADING_COLUMNS if evidence.is_forecast else note("more_rows", "Collect more rows, or use fewer columns.")
        )
        return "overfit", "$scores: much of what it learns does not carry over.", evidence.safer or step
    if not evidence.beats_last_value:
        return "weak", "$scores, but repeating the last value forecasts about as well.", _LEADING_COLUMNS
    if evidence.cv_r2 + max(evidence.gap, 0) / 2 < _WEAK_R2:  # even with endless rows
        step = note("better_columns", "Find better columns before you rely on its predictions.")
        return "weak", "$scores: the relation is real, but it explains little.", evidence.obstacle or step
    if evidence.gap > _DATA_GAP:
        template = "Collect more rows: doubling them would add about $gain to R²."
        if safer := evidence.safer:
            step = note("more_rows", f"{template} Until then: {safer.template}", gain=doubling_gain, **safer.values)
        else:
            step = note("more_rows", template, gain=doubling_gain)
        return "needs_more_data", "$scores.", step
    finding = (
        "$scores, and no richer model that was tried does clearly better." if evidence.rivals_tried else "$scores."
    )
    if evidence.cv_r2 >= _USABLE_R2 and not evidence.is_stale:
        return "good", finding, note("use_it", "Use it.")
    template = "To predict better, find better columns: more rows or a higher degree would add little."
    return "good", finding, evidence.obstacle or note("better_columns", template)


_LEADING_COLUMNS = note(
    "leading_columns",
    "Do not forecast with it: find columns that explain the changes over time. To predict between the rows that "
    "you have, use $shuffle.",
    shuffle=Option("shuffle", True),
)
