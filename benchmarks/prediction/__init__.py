"""The error in later experiments' lifts, beside other predictors. Run `python -m prediction` in benchmarks/."""
