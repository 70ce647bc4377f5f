"""The predictor's examples: one for each experiment, arm and population.

A decision needs an arm's lift, and user noise hides that from a per-user fit. So every signal is a
difference from the concurrent control, in units of the control's overall reward.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from skillrl.results.columns import is_hourly
from skillrl.results.lift import compare
from skillrl.results.readings import CONTROL, EVERYONE, Outcomes, Reading, Trial


@dataclass(frozen=True)
class Cell:
    trial: Trial
    arm: str
    population: str
    share: float  # of the arm's users
    signals: list[float]  # r_s: each metric's part of the short-term lift
    noise: float  # the standard error of the whole arm's short-term lift
    features: dict[str, float]  # u
    trajectory: dict[str, float]  # τ
    target: float | None  # r_l
    target_noise: float

    @property
    def delta(self) -> Mapping[str, float]:
        return self.trial.deltas.get(self.arm, {})


def cells_of(trial: Trial, weights: Mapping[str, float], short: str, long: str) -> list[Cell]:
    outcomes = Outcomes([trial.readings])
    return [cell for arm in outcomes.arms for cell in _arm_cells(trial, outcomes, arm, weights, short, long)]


def _arm_cells(
    trial: Trial, outcomes: Outcomes, arm: str, weights: Mapping[str, float], short: str, long: str
) -> list[Cell]:
    early, late = (compare(outcomes, arm, horizon, weights) for horizon in (short, long))
    if early is None or early.lift is None or not early.has_spread:
        return []
    unit, metric = abs(early.control), next(iter(weights))
    horizons = [short, long] if late else [short]
    groups = [outcomes.series[name, horizon, metric] for name in (arm, CONTROL) for horizon in horizons]
    populations = sorted(groups[0].keys() - {EVERYONE})
    if not populations or any(group.keys() != groups[0].keys() for group in groups):
        populations = [EVERYONE]
    users = {name: sum(outcomes.users((a, short, metric), name) for a in (arm, CONTROL)) for name in populations}
    cells = []
    for name in populations:
        parts = [compare(outcomes, arm, short, {m: weight}, name) for m, weight in weights.items()]
        if not all(parts):
            return []
        treated, control = (_profile(outcomes.readings((a, short, metric), name)) for a in (arm, CONTROL))
        target, target_noise = None, 0.0
        if late and late.lift is not None and (outcome := compare(outcomes, arm, long, weights, name)):
            target = outcome.difference / abs(late.control)
            target_noise = outcome.standard_error / abs(late.control) if outcome.has_spread else 1.0
        cells.append(
            Cell(
                trial,
                arm,
                name,
                share=users[name] / sum(users.values()),
                signals=[part.difference / unit for part in parts if part],
                noise=early.standard_error / unit,
                features={column: value for column, value in control.items() if column.startswith("u.")},
                trajectory={c: (treated[c] - control[c]) / unit for c in treated if is_hourly(c) and c in control},
                target=target,
                target_noise=target_noise,
            )
        )
    return cells


def _profile(readings: list[Reading]) -> dict[str, float]:
    users = sum(reading.n for reading in readings)
    return {c: sum(r.n * r.profile.get(c, 0) for r in readings) / users for c in readings[0].profile}
