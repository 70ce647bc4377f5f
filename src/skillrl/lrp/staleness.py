"""How far a prediction can be trusted once promotions have moved the control.

Parameters interact, so what a change did at one setting is only roughly what it does at another. The
error is modelled as a share of the effect's size that grows with the distance between the settings.
"""

import numpy as np

# That share for each step of distance, before held-out experiments say otherwise.
PRIOR_RATE = 0.15
_PRIOR_LOG_SPREAD = 0.5


def fit_error_model(misses: np.ndarray, exposure: np.ndarray) -> tuple[float, float]:
    """The most probable (error at no distance, rate), where exposure is distance times effect size."""
    overall = max(float(np.sqrt(np.mean(misses**2))), 1e-9)
    floors = overall * np.geomspace(0.1, 1, 41)[:, None]
    rates = PRIOR_RATE * np.geomspace(0.1, 10, 41)[None, :]
    variance = floors[..., None] ** 2 + (rates[..., None] * exposure) ** 2
    surprise = (np.log(variance) + misses**2 / variance).sum(axis=-1) + (
        np.log(rates / PRIOR_RATE) / _PRIOR_LOG_SPREAD
    ) ** 2
    floor, rate = np.unravel_index(surprise.argmin(), surprise.shape)
    return float(floors[floor, 0]), float(rates[0, rate])
