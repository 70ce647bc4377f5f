"""Experiment back ends: arms in, results out."""
