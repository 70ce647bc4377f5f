"""Means and covariances of groups of users, which pool exactly."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skillrl.results.readings import Reading


class Moments(NamedTuple):
    n: int
    mean: np.ndarray
    covariance: np.ndarray  # NaN where unknown


def pool(readings: Sequence[Reading], columns: Sequence[str]) -> Moments:
    """The moments that these columns would have had in one table of all the readings' users."""
    if len(readings) == 1 and (only := readings[0]).covariance:
        picked = [only.columns.index(column) for column in columns]
        covariance = [[only.covariance[row][column] for column in picked] for row in picked]
        return Moments(only.n, np.array([only.mean[index] for index in picked]), np.array(covariance))
    counts = np.array([reading.n for reading in readings], dtype=float)
    means = np.empty((len(readings), len(columns)))
    scatter = np.zeros((len(columns), len(columns)))
    for row, reading in enumerate(readings):
        picked = [reading.columns.index(column) for column in columns]
        means[row] = [reading.mean[index] for index in picked]
        if reading.n > 1:
            known = reading.covariance
            scatter += (reading.n - 1) * np.array(known)[np.ix_(picked, picked)] if known else np.nan
    total = counts.sum()
    mean = means[0] + counts @ (means - means[0]) / total  # exact when all groups agree
    scatter += (counts[:, None] * (means - mean)).T @ (means - mean)
    return Moments(int(total), mean, scatter / (total - 1) if total > 1 else scatter * np.nan)


def merge(readings: Sequence[Reading]) -> Reading:
    """One reading from several that hold different users of the same group."""
    first = readings[0]
    if len(readings) == 1:
        return first
    n, mean, covariance = pool(readings, first.columns)
    profile = {}
    for name in first.profile:
        holders = [reading for reading in readings if name in reading.profile]
        profile[name] = sum(r.n * r.profile[name] for r in holders) / sum(r.n for r in holders)
    return first.model_copy(
        update={"n": n, "mean": mean.tolist(), "covariance": covariance.tolist(), "profile": profile}
    )
