"""The fitted model, and what can be learnt from digests: curves, search, verdicts, inference and intervals."""
