"""What all arms so far say about a setting that has not been tested. It guides tests, never promotions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from skillrl.config import Parameter

Setting = Mapping[str, float]

# The prior for one parameter's curve, in units of the typical effect of one step.
_CURVATURE_MEAN, _CURVATURE_SD = -0.25, 0.3
_BUMPS, _BUMP_SD = 7, 0.4
# What adding up separate curves misses: interactions now, and drift over this many days.
_MISFIT_SD, _DRIFT_DAYS = 0.15, 30


@dataclass(frozen=True)
class Observation:
    control: Setting
    arm: Setting
    lift: float | None  # None while the arm is running
    error: float
    age: float  # in days


class EffectModel:
    """A Bayesian sum of one smooth curve per parameter, fitted to lifts between pairs of settings."""

    def __init__(
        self, whitelist: Mapping[str, Parameter], origin: Setting, observations: Sequence[Observation]
    ) -> None:
        self._whitelist, self._origin = whitelist, origin
        known = [seen for seen in observations if seen.lift is not None]
        lifts = np.array([seen.lift for seen in known], dtype=float)
        self._scale = float(np.sqrt(np.mean(lifts**2))) if lifts.any() else 1.0
        self._noise = float(np.median([seen.error for seen in known])) / self._scale if known else 0.5
        self._mean = np.tile([0, _CURVATURE_MEAN, *[0] * _BUMPS], len(whitelist)).astype(float)
        precision = np.diag(np.tile([1, _CURVATURE_SD, *[_BUMP_SD] * _BUMPS], len(whitelist)) ** -2.0)
        if known:
            x = np.array([self._contrast(seen.control, seen.arm) for seen in known])
            variance = np.array(
                [(s.error / self._scale) ** 2 + _MISFIT_SD**2 * (1 + s.age / _DRIFT_DAYS) for s in known]
            )
            prior = precision @ self._mean
            precision = precision + x.T @ (x / variance[:, None])
            self._mean = np.linalg.solve(precision, prior + x.T @ (lifts / self._scale / variance))
        self._covariance = np.linalg.inv(precision)
        for seen in observations:
            if seen.lift is None:
                self.expect_result(seen.control, seen.arm)

    def predict(self, control: Setting, arms: Sequence[Setting]) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation of each arm's lift."""
        x = np.array([self._contrast(control, arm) for arm in arms])
        return x @ self._mean * self._scale, np.sqrt(((x @ self._covariance) * x).sum(axis=1).clip(0)) * self._scale

    def expect_result(self, control: Setting, arm: Setting) -> None:
        """An arm that is already under test will settle some doubt, so another like it is worth less."""
        x = self._contrast(control, arm)
        shared = self._covariance @ x
        self._covariance -= np.outer(shared, shared) / (x @ shared + self._noise**2 + _MISFIT_SD**2)

    def _contrast(self, control: Setting, arm: Setting) -> np.ndarray:
        contrast = np.zeros((len(self._whitelist), 2 + _BUMPS))
        for row, name in enumerate(self._whitelist):
            if name in control and name in arm and arm[name] != control[name]:
                contrast[row] = self._curve(name, arm[name]) - self._curve(name, control[name])
        return contrast.ravel()

    def _curve(self, name: str, value: float) -> np.ndarray:
        limits = self._whitelist[name]
        span = limits.max - limits.min or 1.0
        steps = (value - self._origin.get(name, limits.default)) / max(limits.step, span / 8)
        distances = (value - limits.min) / span * (_BUMPS - 1) - np.arange(_BUMPS)
        return np.array([steps, steps**2 / 2, *np.exp(-(distances**2) / 2)])
