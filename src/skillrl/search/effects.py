"""A Gaussian process over all arms so far, which predicts the long-term lift of an untested change."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from skillrl.search.kernel import Change, Kernel, joint, separate

_MOST_OBSERVATIONS, _FOR_THE_SHAPE = 1200, 400
_MISFIT = 0.08  # what the curves miss, beside a change's typical effect
_DRIFT_DAYS = 30
_BOLDNESS = 1.6  # draws spread wider than the model's doubt, which leaves out that the model may be wrong


@dataclass(frozen=True)
class Observation:
    change: Change
    lift: float
    error: float = 0.0
    age: float = 0.0  # in days
    short_term: bool = False
    # Arms of one experiment share their control's luck: its name, and that part of the error.
    control: Hashable = None
    control_error: float = 0.0
    share: float = 1.0  # its population's part of the control's reward


@dataclass(frozen=True)
class _Shape:
    """What is learned about the platform as a whole."""

    long_scale: float  # the typical effect of one step
    short_scale: float
    agreement: float = 0.5  # the correlation of short-term and long-term effects
    interaction: float = 0.05
    drift: float = 0.1  # the share of an effect that does not last


class EffectModel:
    def __init__(self, kernel: Kernel, observations: Sequence[Observation]) -> None:
        self._kernel = kernel
        known = observations[-_MOST_OBSERVATIONS:]
        recent = _Data(kernel, known[-_FOR_THE_SHAPE:])
        self._shape = recent.likeliest_shape()
        if any(seen.lift and not seen.short_term for seen in known) and (probes := kernel.probes()):
            self._condition_on(recent)
            kernel.scales = self._scales_of_parameters(probes)
        self._condition_on(_Data(kernel, known))
        errors = [seen.error for seen in known if not seen.short_term] or [seen.error for seen in known]
        scale = self._shape.long_scale
        # Of one arm's long-term result.
        self.noise = float(np.hypot(np.median(errors) if errors else scale / 2, _MISFIT * scale))

    def _condition_on(self, data: "_Data") -> None:
        self._factor = cholesky(data.covariance(self._shape), lower=True)
        self._weights = cho_solve((self._factor, True), data.surprises(self._shape))
        self._seen, self._reach = data.features, data.reach(self._shape)

    def _scales_of_parameters(self, probes: Sequence[Change]) -> np.ndarray:
        """A parameter with a large effect also curves more, and one with a small effect hides less."""
        mean, doubt = self.predict(probes)
        x = self._kernel.features(probes)
        before = self._shape.long_scale**2 * (np.diag(separate(x, x)) + x.expected**2)
        return np.sqrt((3 * ((mean**2 + doubt**2) / before).reshape(-1, 2).mean(axis=1) + 1) / 4)

    def predict(self, changes: Sequence[Change]) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation of each change's lift."""
        mean, covariance, _ = self._posterior(changes)
        return mean, np.sqrt(np.diag(covariance).clip(0))

    def draw(self, changes: Sequence[Change], count: int, random: np.random.Generator) -> np.ndarray:
        """Lifts that the changes may have, by change and draw. Each draw is one consistent view of them all."""
        mean, covariance, _ = self._posterior(changes)
        covariance[np.diag_indices_from(covariance)] += (_MISFIT * self._shape.long_scale) ** 2
        return mean[:, None] + _BOLDNESS * cholesky(covariance, lower=True) @ random.standard_normal(
            (len(changes), count)
        )

    def pair_effects(self, changes: Sequence[Change]) -> np.ndarray:
        """What any two changes to one control are expected to do together, beyond the sum of their lifts."""
        x, seen, shape = self._kernel.features(changes), self._seen, self._shape
        weights, steps = shape.long_scale * shape.interaction**2 * self._reach * self._weights, x.arm - x.control
        pairs = steps @ ((seen.arm.T * weights) @ seen.arm - (seen.control.T * weights) @ seen.control) @ steps.T
        return pairs - np.diag(np.diag(pairs))

    def expect_results(self, changes: Sequence[Change]) -> None:
        """Arms that are under test will settle some doubt, so others like them are worth less."""
        if not changes:
            return
        _, covariance, explained = self._posterior(changes)
        scale, count = self._shape.long_scale, len(changes)
        corner = cholesky(covariance + self.noise**2 * np.eye(count), lower=True)
        self._factor = np.block([[self._factor, np.zeros((len(self._factor), count))], [explained.T, corner]])
        self._weights = np.append(self._weights, np.zeros(count))
        self._seen = self._seen.then(self._kernel.features(changes))
        self._reach = np.append(self._reach, np.full(count, scale))

    def _posterior(self, changes: Sequence[Change]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        x, shape = self._kernel.features(changes), self._shape
        own, cross = (separate(x, y) + shape.interaction**2 * joint(x, y) for y in (x, self._seen))
        cross = shape.long_scale * cross * self._reach
        explained = solve_triangular(self._factor, cross.T, lower=True, check_finite=False)
        mean = shape.long_scale * x.expected + cross @ self._weights
        return mean, shape.long_scale**2 * own - explained.T @ explained, explained


class _Data:
    def __init__(self, kernel: Kernel, known: Sequence[Observation]) -> None:
        self.known, self.features = known, kernel.features([seen.change for seen in known])
        self.lifts, self.errors, self.ages = (
            np.array([getattr(seen, name) for seen in known], dtype=float) for name in ("lift", "error", "age")
        )
        self.short = np.array([seen.short_term for seen in known], dtype=bool)
        self.separate, self.joint = separate(self.features, self.features), joint(self.features, self.features)
        self.lasting = np.exp(-np.abs(self.ages[:, None] - self.ages) / _DRIFT_DAYS)

    @cached_property
    def noise(self) -> np.ndarray:
        ids: dict[Hashable, int] = {}
        controls = np.array([ids.setdefault((seen.control, seen.short_term), len(ids)) for seen in self.known])
        shared = np.minimum([seen.control_error for seen in self.known], self.errors)
        return np.outer(shared, shared) * (controls[:, None] == controls) + np.diag(self.errors**2 - shared**2)

    def _scales(self, shape: _Shape) -> np.ndarray:
        return np.where(self.short, shape.short_scale, shape.long_scale)

    def reach(self, shape: _Shape) -> np.ndarray:
        """How strongly each observation speaks of long-term effects today."""
        today = 1 - shape.drift + shape.drift * np.exp(-self.ages / _DRIFT_DAYS)
        return self._scales(shape) * np.where(self.short, shape.agreement, 1) * today

    def covariance(self, shape: _Shape) -> np.ndarray:
        scales = self._scales(shape)
        alike = self.separate + shape.interaction**2 * self.joint
        alike *= np.where(self.short[:, None] == self.short, 1, shape.agreement)
        alike *= 1 - shape.drift + shape.drift * self.lasting
        alike[np.diag_indices_from(alike)] += _MISFIT**2 * (1 + np.diag(alike))
        return alike * np.outer(scales, scales) + self.noise

    def surprises(self, shape: _Shape) -> np.ndarray:
        return self.lifts - self._scales(shape) * self.features.expected

    def likeliest_shape(self) -> _Shape:
        """A coordinate search on the marginal likelihood. A default gives way only to clear evidence."""
        long, short = (self._typical_effect(rows) for rows in (~self.short, self.short))
        first = best = _Shape(long or short or 1.0, short or long or 1.0)
        choices = {
            "long_scale": first.long_scale * np.array([0.35, 0.6, 1, 1.6]),
            "short_scale": first.short_scale * np.array([0.35, 0.6, 1, 1.6]),
            "agreement": [-0.5, 0, 0.5, 0.8, 0.95],
            "interaction": [0.05, 0.15, 0.4],
            "drift": [0.1, 0.4],
        }
        for name, values in choices.items() if long or short else ():
            tried = (replace(best, **{name: value}) for value in values)
            best = min(tried, key=lambda shape: self._misfit(shape) + (getattr(shape, name) != getattr(first, name)))
        return best

    def _typical_effect(self, rows: np.ndarray) -> float:
        size = np.diag(self.separate)[rows].sum()
        return float(np.sqrt((self.lifts[rows] ** 2).sum() / size)) if size else 0.0

    def _misfit(self, shape: _Shape) -> float:
        factor = cholesky(self.covariance(shape), lower=True, check_finite=False)
        whitened = solve_triangular(factor, self.surprises(shape), lower=True, check_finite=False)
        return float(whitened @ whitened / 2 + np.log(np.diag(factor)).sum())
