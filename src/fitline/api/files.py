"""Saving and loading models."""

from typing import Any

from fitline.storage.atomic import PathLike
from fitline.storage.file import reading_document, write_document


def save(model: Any, path: PathLike) -> None:
    """Write a fitted estimator, or the result of `fit`, as a JSON file that holds no rows and no code."""
    from fitline.api.tables import TableFit

    if isinstance(model, TableFit):
        model.save(path)
    else:
        from fitline.estimators.saving import dump_estimator

        write_document(path, *dump_estimator(model))


def load(path: PathLike) -> Any:
    """The model in a file written by `save` or by `fitline fit --model`."""
    with reading_document(path) as (document, snapshot):
        if document["kind"] == "table":
            from fitline.api.tables import TableFit

            return TableFit.from_document(document, snapshot)
        from fitline.estimators.saving import load_estimator

        return load_estimator(document)
