"""Which model to deliver, and how well it predicts rows that it never saw: folds, the search, and calibration."""
