"""What earlier arms of a skill showed, in the forms that guide the next round."""

from dataclasses import dataclass, field
from math import hypot

from skillrl.loop.history import history_trials
from skillrl.loop.rounds import is_mature, rounds_of
from skillrl.loop.score import Scorer
from skillrl.loop.workspace import Workspace
from skillrl.lrp.effects import EffectModel, Observation
from skillrl.results.lift import Estimate, compare
from skillrl.results.readings import Outcomes
from skillrl.store.events import Parameters, changes

_ROUNDS_REMEMBERED = 100
_LESSONS = 8


@dataclass
class Experience:
    effects: EffectModel
    lessons: dict[str, float] = field(default_factory=dict)
    # Not worth another arm now: still running, or tried with nothing new to learn.
    spent: set[str] = field(default_factory=set)


def gather_experience(space: Workspace, skill: str, current: Parameters) -> Experience:
    rounds = rounds_of(space, skill)
    origin = rounds[0].parameters if rounds else current
    observations = _from_history(space, origin, len(rounds)) if current else []
    lifts: dict[str, float] = {}
    spent = set()
    scorer = Scorer(space)
    for age, round in reversed(list(enumerate(reversed(rounds[-_ROUNDS_REMEMBERED:])))):
        scores, mature = scorer.of_round(round), is_mature(space, round)
        for arm, score in zip(round.arms, scores.arms, strict=True):
            usable = not scores.sample_ratio_problem
            estimate = score.estimate if usable and (score.source == "observed" or scorer.trusted) else None
            moves = changes(round.parameters, arm.parameters)
            if not (mature and moves):
                spent.add(str(arm.edit))
            if estimate and estimate.lift is not None:
                lifts[round.describe(arm.arm)] = estimate.lift
            early = usable and compare(scores.outcomes, arm.arm, space.config.reward.short, scores.weights)
            if moves and (estimate or not mature):
                observations.append(_observation(round.parameters, arm.parameters, estimate, early or None, age))
    strongest = sorted(lifts, key=lambda edit: -abs(lifts[edit]))[:_LESSONS]
    effects = EffectModel(space.config.parameters, origin, observations)
    return Experience(effects, {edit: lifts[edit] for edit in strongest}, spent)


def _observation(
    control: Parameters, arm: Parameters, late: Estimate | None, early: Estimate | None, age: float
) -> Observation:
    estimate = late or early
    if estimate is None or estimate.lift is None:
        return Observation(control, arm, None, 0, age)
    error = estimate.standard_error / abs(estimate.control) if estimate.has_spread else abs(estimate.lift)
    # A short-term lift is a hint, which may be wrong by its whole size and more.
    return Observation(control, arm, estimate.lift, error if late else hypot(2 * error, estimate.lift), age)


def _from_history(space: Workspace, origin: Parameters, age: int) -> list[Observation]:
    """A history table has changes but no levels; they are taken as changes to the skill's first setting."""
    observations = []
    reward = space.config.reward
    for trial in history_trials(space):
        outcomes = Outcomes([trial.readings])
        for arm, delta in trial.deltas.items():
            estimate = compare(outcomes, arm, reward.long, reward.weights(outcomes.metrics))
            if estimate and delta.keys() <= origin.keys():
                setting = origin | {name: origin[name] + change for name, change in delta.items()}
                observations.append(_observation(origin, setting, estimate, None, age))
    return observations
