"""The dual-relative advantage, Eq. 14–16."""

import numpy as np

from skillrl.config import Drpo

DELTA = 1e-8
_MAD_TO_SD = 1.4826
_LARGEST_TERM = 3.0


def median_and_mad(rewards: np.ndarray) -> tuple[float, float]:
    """Eq. 15–16."""
    median = float(np.median(rewards))
    return median, float(np.median(np.abs(rewards - median)))


def paper_advantage(rewards: np.ndarray, control: float, costs: np.ndarray, settings: Drpo) -> np.ndarray:
    """Eq. 14, literally."""
    median, mad = median_and_mad(rewards)
    within_group = (rewards - median) / (_MAD_TO_SD * mad + DELTA)
    over_control = (rewards - control) / (control + DELTA)
    return settings.alpha * within_group + (1 - settings.alpha) * over_control - settings.edit_penalty * costs


def robust_advantage(
    rewards: np.ndarray, control: float, costs: np.ndarray, noise: float, settings: Drpo
) -> np.ndarray:
    """Eq. 14 with both terms bounded and on one scale, which is never below the rewards' own noise.

    So ties do not explode, a negative control does not flip the sign, and tiny lifts keep their weight.
    """
    median, mad = median_and_mad(rewards)
    scale = max(_MAD_TO_SD * mad, noise) or float(np.abs(rewards - control).max()) or 1.0
    within_group, over_control = (
        np.clip((rewards - b) / scale, -_LARGEST_TERM, _LARGEST_TERM) for b in (median, control)
    )
    return settings.alpha * within_group + (1 - settings.alpha) * over_control - settings.edit_penalty * costs


def advantages(rewards: np.ndarray, control: float, costs: np.ndarray, noise: float, settings: Drpo) -> np.ndarray:
    if settings.advantage == "paper":
        return paper_advantage(rewards, control, costs, settings)
    if settings.advantage == "grpo":
        return (rewards - rewards.mean()) / (rewards.std(ddof=int(len(rewards) > 1)) + DELTA)
    return robust_advantage(rewards, control, costs, noise, settings)
