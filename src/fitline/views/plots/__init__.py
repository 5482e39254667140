"""Matplotlib plots. Each draws on the `ax` that it is given, or on a new figure, and returns it."""
