"""Stage I: fit the predictor on earlier experiments, and measure it on later ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from skillrl.config import Config, horizon_days
from skillrl.errors import SkillrlError
from skillrl.lrp.cells import Cell, cells_of
from skillrl.lrp.encoding import Encoding
from skillrl.lrp.linear import design, fit_slopes
from skillrl.lrp.network import Batch, Network
from skillrl.lrp.phases import train_three_phases
from skillrl.lrp.predictor import Calibration, Card, Model, RewardPredictor, rows_by_arm
from skillrl.lrp.staleness import PRIOR_RATE, fit_error_model
from skillrl.results.readings import EVERYONE, Trial

MIN_EXPERIMENTS = 4
_HELD_OUT_SHARE = 0.3
_MIN_HELD_OUT_ARMS = 8  # on fewer, beating the baselines is too often luck
_MEMORY_RECORDS = 2048
_TINY = 1e-9


class TooLittleData(SkillrlError):
    pass


@dataclass(frozen=True)
class Training:
    predictor: RewardPredictor
    experiments: int
    errors: dict[str, dict[str, float]]  # on held-out experiments: by population, then by method
    trusted: bool


def train_predictor(trials: Sequence[Trial], weights: Mapping[str, float], config: Config) -> Training:
    reward = config.reward
    by_date = sorted(trials, key=lambda trial: trial.started_at or 0)
    mature = ([c for c in cells_of(t, weights, reward.short, reward.long) if c.target is not None] for t in by_date)
    experiments = [cells for cells in mature if cells]
    if len(experiments) < MIN_EXPERIMENTS:
        raise TooLittleData(
            f"The predictor needs {MIN_EXPERIMENTS} or more experiments with a control and both {reward.short} and "
            f"{reward.long} values, and there are {len(experiments)}. Pass --history, or let more rounds mature."
        )
    split = len(experiments) - max(1, round(_HELD_OUT_SHARE * len(experiments)))
    earlier, later = ([cell for cells in part for cell in cells] for part in (experiments[:split], experiments[split:]))

    first = _fit(earlier, config, "Training LRP on the earlier experiments")
    linear, correction = first.paths(later)
    observed = np.array([cell.target for cell in later])
    share = min((0, 0.5, 1), key=lambda s: _errors(later, observed - linear - s * correction)[EVERYONE])
    methods = {
        "lrp": _errors(later, observed - linear - share * correction),
        "no effect": _errors(later, observed),
        "short term as is": _errors(later, observed - [sum(cell.signals) for cell in later]),
    }
    arms = [[later[row] for row in rows] for rows in rows_by_arm(later)]
    lifts = _by_arm(later, linear + share * correction)
    exposure = np.array([first.exposure(arm, lift) for arm, lift in zip(arms, lifts, strict=True)])
    error, staleness_rate = fit_error_model(_by_arm(later, observed) - lifts, exposure)
    model = _fit(earlier + later, config, "Training LRP on all experiments")
    inputs = model.encoding.encode(earlier + later)
    calibration = Calibration(
        network_share=share,
        error=error,
        staleness_rate=staleness_rate,
        error_ratios={name: value / methods["lrp"][EVERYONE] for name, value in methods["lrp"].items()},
        lift_spread=methods["no effect"][EVERYONE],
        degrees_of_freedom=max(len(arms) - 1, 1),
        noise=max(float(np.mean([cell.noise for cell in later])), _TINY),
        largest_signal=max(np.abs(inputs.signals).max(), _TINY),
        largest_action=np.maximum(np.abs(inputs.action).max(axis=0), _TINY).tolist(),
    )
    card = Card(
        weights=dict(weights),
        short=reward.short,
        long=reward.long,
        settings=config.lrp,
        encoding=model.encoding,
        calibration=calibration,
    )
    errors = {name or "all": {method: methods[method][name] for method in methods} for name in methods["lrp"]}
    ours, *baselines = errors["all"].values()
    trusted = len(arms) >= _MIN_HELD_OUT_ARMS and ours < min(baselines)
    return Training(RewardPredictor(card, model), len(experiments), errors, trusted)


def _fit(cells: Sequence[Cell], config: Config, title: str) -> Model:
    encoding = Encoding.fit(cells)
    inputs = encoding.encode(cells)
    targets = np.array([cell.target for cell in cells]) / encoding.target_scale
    # A precise reading counts for more, up to the point where the model's own error dominates.
    variance = np.array([cell.target_noise for cell in cells]) ** 2
    # So does one taken near the latest control, since the next arms will be tested there.
    distance = np.linalg.norm(inputs.position - inputs.position[-1], axis=1)
    precision = 1 / (variance + np.median(variance) + (PRIOR_RATE * distance * encoding.target_scale) ** 2 + _TINY**2)
    precision /= precision.mean()
    x = design(inputs)
    slopes = fit_slopes(x, targets, precision)

    batch, settings = Batch.of(inputs), config.lrp
    with torch.random.fork_rng([]):
        torch.manual_seed(config.optimizer.seed)
        memory = batch.rows(slice(-_MEMORY_RECORDS, None))
        network = Network(memory, horizon_days(config.reward.long), settings.unified_encoder, settings.memory_bank)
        remainder, weights = (torch.tensor(column, dtype=torch.float32) for column in (targets - x @ slopes, precision))
        train_three_phases(
            network, batch, remainder, weights, torch.tensor(inputs.membership.argmax(1)), settings, title
        )
    return Model(encoding, slopes, precision @ inputs.position / len(cells), network)


def _by_arm(cells: Sequence[Cell], values: np.ndarray) -> np.ndarray:
    return np.array([sum(cells[row].share * values[row] for row in rows) for rows in rows_by_arm(cells)])


def _errors(cells: Sequence[Cell], misses: np.ndarray) -> dict[str, float]:
    """The root mean square error of whole arms' lifts, then of each population's."""
    groups = {EVERYONE: list(_by_arm(cells, misses))}
    for cell, miss in zip(cells, misses, strict=True):
        if cell.population != EVERYONE:
            groups.setdefault(cell.population, []).append(miss)
    return {name: max(float(np.sqrt(np.mean(np.square(values)))), _TINY) for name, values in groups.items()}
