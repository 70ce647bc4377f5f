"""The linear path beside the network: what a few dozen experiments can already pin down."""

import numpy as np

from skillrl.lrp.encoding import Inputs

_ITERATIONS = 40
# Each weight's prior variance leans this far on that of its fellows, so that chance cannot switch it on or off.
_SHARED_PRIOR = 0.15


def design(inputs: Inputs) -> np.ndarray:
    """Slopes that all populations share, then each population's own departure from them."""
    shared = np.hstack([inputs.signals, inputs.action])
    own = inputs.membership[:, :, None] * shared[:, None, :]
    return np.hstack([shared, own.reshape(len(shared), -1)])


def fit_slopes(x: np.ndarray, y: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Bayesian ridge regression that learns how much each feature matters (MacKay's updates)."""
    gram, moment = x.T @ (x * precision[:, None]), x.T @ (y * precision)
    prior, noise = np.full(x.shape[1], 0.1), 1.0
    for _ in range(_ITERATIONS):
        covariance = np.linalg.inv(gram / noise + np.diag(1 / prior))
        slopes = covariance @ moment / noise
        determined = 1 - np.diag(covariance) / prior
        typical = np.median(slopes**2 + np.diag(covariance))
        prior = np.maximum((slopes**2 + _SHARED_PRIOR * typical) / (determined + _SHARED_PRIOR), 1e-8)
        noise = max(float(precision @ (y - x @ slopes) ** 2) / max(len(y) - determined.sum(), 1), 1e-6)
    return slopes
