"""Bayesian ridge regression on the arms of experiments, which learns how much each kind of feature matters."""

from typing import NamedTuple

import numpy as np

_ITERATIONS = 8
_PRIOR_WEIGHT = 2  # the guessed size of a kind's slopes counts for this many well-measured ones
_FREEDOM = 6  # the misses follow Student's t, so that one wild experiment cannot set the slopes


class Noise(NamedTuple):
    """Of each row: a variance of its own, and one that it shares with the other arms of its experiment."""

    own: np.ndarray
    shared: np.ndarray
    experiment: np.ndarray

    def weigh(self, columns: np.ndarray, extra: np.ndarray) -> np.ndarray:
        """The inverse of the covariance, with `extra` on its diagonal, times the columns."""
        own, link = self.own + extra, np.sqrt(self.shared)
        sums = np.zeros((self.experiment.max() + 1, columns.shape[1]))
        np.add.at(sums, self.experiment, columns * (link / own)[:, None])
        sums /= 1 + np.bincount(self.experiment, self.shared / own)[:, None]
        return (columns - link[:, None] * sums[self.experiment]) / own[:, None]


class Fit(NamedTuple):
    slopes: np.ndarray
    covariance: np.ndarray
    unexplained: float  # the variance that neither the features nor the noise account for

    def doubt(self, x: np.ndarray) -> np.ndarray:
        """The variance that comes from slopes which the data has not settled."""
        return ((x @ self.covariance) * x).sum(axis=1).clip(0)


class Prior(NamedTuple):
    """For each kind of slope."""

    mean: np.ndarray
    spread: np.ndarray


def typical_size(y: np.ndarray, noise: Noise) -> float:
    weights = 1 / (noise.own + noise.shared + np.median(y**2) + 1e-12)
    return max(float(np.average(y**2, weights=weights)), 1e-12) ** 0.5


def fit(x: np.ndarray, y: np.ndarray, noise: Noise, kinds: np.ndarray, guess: Prior) -> Fit:
    """MacKay's updates, from a guess at each kind's spread."""
    measured, size = noise.own + noise.shared, typical_size(y, noise) ** 2
    prior, unexplained, wildness = guess.spread**2, 0.05 * size, np.ones(len(y))
    y = y - x @ guess.mean[kinds]
    for _ in range(_ITERATIONS):
        weighed = noise.weigh(x, unexplained * wildness + measured * (wildness - 1))
        covariance = np.linalg.inv(x.T @ weighed + np.diag(1 / prior[kinds]))
        slopes = covariance @ (weighed.T @ y)
        determined = 1 - np.diag(covariance) / prior[kinds]
        squares, counts = (np.bincount(kinds, part, len(prior)) for part in (slopes**2, determined))
        prior = (squares + _PRIOR_WEIGHT * guess.spread**2) / (counts + _PRIOR_WEIGHT)
        misses = (y - x @ slopes) ** 2 * len(y) / max(len(y) - determined.sum(), 1)
        choices = size * np.geomspace(1e-3, 2, 30)
        unexplained = float(choices[_surprise(misses, choices[:, None] + measured).argmin()])
        wildness = ((_FREEDOM + misses / (unexplained + measured)) / (_FREEDOM + 1)).clip(1)
    return Fit(guess.mean[kinds] + slopes, covariance, unexplained)


def _surprise(squares: np.ndarray, variances: np.ndarray) -> np.ndarray:
    return (np.log(variances) + (_FREEDOM + 1) * np.log1p(squares / variances / _FREEDOM)).sum(axis=-1)
