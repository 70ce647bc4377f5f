"""The linear path beside the network, for one population: what a few dozen experiments can already pin down."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from skillrl.lrp.encoding import Inputs
from skillrl.lrp.regression import Fit, Noise, Prior, fit, typical_size

# Slopes on a change, on its square, on all squares together, on a short-term signal, and on that signal's noise.
# The first three are in units of the parameter's own effect, and expect returns to diminish.
_PRIOR = Prior(mean=np.array([0, 0, -0.45, 0, 0]), spread=np.array([1, 0.3, 0.25, 0.3, 0.7]))


def _action(inputs: Inputs, scales: np.ndarray) -> np.ndarray:
    scaled = inputs.action * np.tile(scales, 2)
    return np.column_stack([scaled, scaled[:, len(scales) :].sum(axis=1)])


def _fit_effects(inputs: Inputs, y: np.ndarray, noise: Noise, others: np.ndarray) -> tuple[np.ndarray, Fit]:
    """Twice, because a parameter with a large effect also curves more. The first fit finds those sizes."""
    count = inputs.position.shape[1]
    kinds = np.repeat(range(5), [count, count, 1, max(others.shape[1] - 1, 0), min(others.shape[1], 1)])
    scales = np.full(count, typical_size(y, noise))
    if count:
        first = fit(np.hstack([_action(inputs, scales), others]), y, noise, kinds, _PRIOR)
        squares = (first.slopes**2 + np.diag(first.covariance))[:count]
        scales *= np.sqrt((2 * squares + squares.mean()) / 3)
    return scales, fit(np.hstack([_action(inputs, scales), others]), y, noise, kinds, _PRIOR)


@dataclass(frozen=True)
class LinearPath:
    """Each short-term signal is first weighed against what its change usually does, which removes most of its noise.

    The long-term lift is then regressed on the change and those signals.
    """

    fits: list[tuple[np.ndarray, Fit]]  # each metric's usual signal, then the lift; with their parameters' scales

    @classmethod
    def fit(cls, inputs: Inputs, targets: np.ndarray, noise: Noise) -> "LinearPath":
        errors, nothing = np.sqrt(noise.own + noise.shared), inputs.signals[:, :0]
        shared = noise.shared / np.maximum(errors**2, 1e-24)
        usual = [
            _fit_effects(inputs, signal, Noise(variance * (1 - shared), variance * shared, noise.experiment), nothing)
            for signal, variance in zip(inputs.signals.T, inputs.signal_errors.T**2, strict=True)
        ]
        return cls([*usual, _fit_effects(inputs, targets, noise, cls(usual)._signals_and_noise(inputs, errors))])

    def predict(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """The lift, and the variance that unsettled slopes give it."""
        scales, lift = self.fits[-1]
        x = np.hstack([_action(inputs, scales), self._signals_and_noise(inputs, np.zeros(len(inputs.signals)))])
        return x @ lift.slopes, lift.doubt(x)

    def luck(self, inputs: Inputs, target_errors: np.ndarray) -> np.ndarray:
        """The part of an observed lift's noise that the first day gave away, since its users are the week's too.

        It is fitted so that the signals get no credit for it. It is no part of the arm's effect.
        """
        return self._signals_and_noise(inputs, target_errors)[:, -1] * self.fits[-1][1].slopes[-1]

    def surprise(self, inputs: Inputs) -> np.ndarray:
        """How far the short-term signals are from the usual, beyond what chance and doubt explain."""
        expected, variance = self._usual_signals(inputs)
        allowed = 2 * np.sqrt(variance + inputs.signal_errors**2)
        return (np.abs(inputs.signals - expected) - allowed).clip(0).sum(axis=1)

    def _usual_signals(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        designs = [(_action(inputs, scales), usual) for scales, usual in self.fits[: inputs.signals.shape[1]]]
        expected = np.column_stack([x @ usual.slopes for x, usual in designs])
        return expected, np.column_stack([usual.doubt(x) + usual.unexplained for x, usual in designs])

    def _signals_and_noise(self, inputs: Inputs, target_errors: np.ndarray) -> np.ndarray:
        expected, variance = self._usual_signals(inputs)
        signals = expected + (inputs.signals - expected) * variance / (variance + inputs.signal_errors**2)
        noise = np.maximum(np.linalg.norm(inputs.signal_errors, axis=1), 1e-12)
        return np.column_stack([signals, (inputs.signals - signals).sum(axis=1) * target_errors / noise])

    def arrays(self) -> dict[str, np.ndarray]:
        named = ({"scales": scales, **part._asdict()} for scales, part in self.fits)
        return {f"{n}.{name}": np.atleast_1d(value) for n, part in enumerate(named) for name, value in part.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "LinearPath":
        parts = ([arrays[f"{n}.{name}"] for name in ("scales", *Fit._fields)] for n in range(len(arrays) // 4))
        return cls([(scales, Fit(slopes, covariance, left.item())) for scales, slopes, covariance, left in parts])
