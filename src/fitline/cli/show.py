"""`fitline show`."""

from fitline.cli import shared


def show(model: shared.ModelFile, as_json: shared.Json = False) -> None:
    """Print a saved model's verdict, scores and coefficients."""
    shared.emit_fit(shared.load_table_model(model), as_json)
