"""Stage II: one DRPO update for each scored round that the adapter has not learned from."""

from dataclasses import dataclass, field

import numpy as np

from skillrl.config import Drpo
from skillrl.loop.rounds import has_results, is_mature, rounds_of
from skillrl.loop.score import Scorer
from skillrl.loop.workspace import Workspace
from skillrl.policy.advantage import advantages
from skillrl.results.scores import Scores
from skillrl.store.events import Adapter, Round, Samples
from skillrl.terminal import say

_REFUSED_ADVANTAGE = -1.0


@dataclass
class DrpoReport:
    updates: list[dict[str, float]] = field(default_factory=list)
    skipped: dict[int, str] = field(default_factory=dict)  # reasons by round


def train_drpo(space: Workspace) -> DrpoReport:
    report, scorer = DrpoReport(), Scorer(space)
    learned = {round_id for adapter in space.ledger.all(Adapter) for round_id in adapter.trained_on}
    for round in rounds_of(space):
        if round.round_id in learned or not space.ledger.count(Samples, round.round_id):
            continue
        if not has_results(space, round) or not (scorer.trusted or is_mature(space, round)):
            report.skipped[round.number] = "it has no long-term results, and no trusted prediction of them"
        elif isinstance(outcome := _learn(space, round, scorer), str):
            report.skipped[round.number] = outcome
        else:
            report.updates.append(outcome)
    return report


def _learn(space: Workspace, round: Round, scorer: Scorer) -> dict[str, float] | str:
    """The update's statistics, or why there was none."""
    from skillrl.loop.adapters import latest_adapter, open_policy, save_adapter
    from skillrl.policy.drpo import Group, update

    settings, adapter = space.config.drpo, latest_adapter(space)
    samples = space.ledger.all(Samples, round.round_id)[0]
    if adapter is None or adapter.model != samples.model:
        return f"it was sampled from another model, {samples.model}"
    since = [a for a in space.ledger.all(Adapter) if a.model == adapter.model and a.version > samples.adapter_version]
    if not all(later.trained_on for later in since):
        return "it was sampled from an adapter that has been replaced"
    if len(since) > settings.max_staleness:
        return f"it was sampled {len(since)} updates ago, past drpo.max_staleness"
    scores = scorer.of_round(round)
    if scores.sample_ratio_problem:
        return scores.sample_ratio_problem
    by_arm = arm_advantages(round, scores, settings, scorer.trusted)
    rollouts = [r for r in samples.rollouts if r.choices and (r.arm is None or r.arm in by_arm)]
    if not any(rollout.arm for rollout in rollouts):
        return "none of its sampled arms has a score"

    say(f"DRPO update from round {round.number}")
    values = [by_arm[rollout.arm] if rollout.arm else _REFUSED_ADVANTAGE for rollout in rollouts]
    policy = open_policy(space, adapter)
    statistics = update(policy, Group(samples.prompt, samples.temperature, rollouts, values), settings)
    statistics |= {"edits": len(rollouts), "mean_advantage": float(np.mean(values))}
    saved = save_adapter(space, policy, [round.round_id], statistics)
    return {"round": round.number, "adapter": saved.version, **statistics}


def arm_advantages(round: Round, scores: Scores, settings: Drpo, predictions_count: bool) -> dict[str, float]:
    """An arm without a score drops out of its group."""
    sources = ("observed", "predicted") if predictions_count else ("observed",)
    source = next((wanted for wanted in sources if any(score.source == wanted for score in scores.arms)), None)
    estimates = {score.arm: score.estimate for score in scores.arms if score.estimate and score.source == source}
    if not estimates:
        return {}
    control = float(np.mean([estimate.control for estimate in estimates.values()]))
    rewards = control + np.array([estimate.difference for estimate in estimates.values()])
    noise = float(np.median(np.nan_to_num([estimate.standard_error for estimate in estimates.values()])))
    costs = np.array([arm.cost for arm in round.arms if arm.arm in estimates])
    return dict(zip(estimates, advantages(rewards, control, costs, noise, settings).tolist(), strict=True))
