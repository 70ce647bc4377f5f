"""Long-term gain per day of experiments, beside other optimizers. Run `python -m gain` in benchmarks/."""
