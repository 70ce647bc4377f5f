"""The long-term reward predictor (paper, 3.1 and 3.3.1)."""
