"""`fitline score`."""

from fitline.cli import shared


def score(
    model: shared.ModelFile,
    files: shared.Files,
    as_json: shared.Json = False,
    sheet: shared.Sheet = None,
    sep: shared.Sep = None,
    encoding: shared.Encoding = None,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    dates: shared.Dates = None,
    na: shared.Na = None,
) -> None:
    """Measure a model's errors on a table that has the target."""
    options = shared.reading(locals())
    from fitline.tables import using
    from fitline.views.screen import score_screen

    fit = shared.load_table_model(model)
    with using.opened(fit, files, options, with_target=True) as table, shared.progress_bar() as progress:
        errors, notes = using.errors(fit, table, progress)
    figures = {"rows": errors.rows, "r2": errors.r2, "mse": errors.mse, "rmse": errors.mse**0.5, "mae": errors.mae}
    shared.emit(figures if as_json else score_screen(errors))
    shared.tell(*notes)
