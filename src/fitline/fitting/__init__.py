"""What decides a model (`Spec`), the one place that fits it (`train`), and what comes out (`Fit`, `Predictor`)."""
