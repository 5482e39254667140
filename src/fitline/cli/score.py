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
    reading = shared.reading(locals())
    from fitline.api.tables import load_table_fit
    from fitline.views.screen import score_json, score_screen

    result = load_table_fit(model)
    with shared.progress_bar() as progress:
        errors, notes = result.measure(files, progress=progress, **reading)
    shared.emit(score_json(errors) if as_json else score_screen(errors))
    shared.tell(*notes)
