"""The path from rows to an answer, which the estimators, `fit` and the commands all take."""
