"""`fitline show`."""

from fitline.cli import shared


def show(model: shared.ModelFile, as_json: shared.Json = False) -> None:
    """Print a saved model's verdict, scores and coefficients."""
    from fitline.api.tables import load_table_fit

    shared.emit_fit(load_table_fit(model), as_json)
