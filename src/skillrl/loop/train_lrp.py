"""Stage I: train the long-term reward predictor on the history table and the mature rounds."""

from skillrl.errors import SkillrlError
from skillrl.loop.history import add_history, history_trials
from skillrl.loop.rounds import is_mature, rounds_of, trial_of
from skillrl.loop.score import Scorer, current_predictor
from skillrl.loop.workspace import Workspace
from skillrl.results.ingest import Reader
from skillrl.results.readings import Outcomes, Trial
from skillrl.store.events import Predictor, Round

_GROWTH_BEFORE_RETRAINING = 1.1


def _sound_mature_rounds(space: Workspace) -> list[Round]:
    scorer = Scorer(space)
    return [r for r in rounds_of(space) if is_mature(space, r) and not scorer.of_round(r).sample_ratio_problem]


def train_lrp(space: Workspace, history: Reader | None = None) -> Predictor:
    reward = space.config.reward
    if reward.short == reward.long:
        raise SkillrlError("reward.short equals reward.long, so results are final at once and need no predictor.")
    past = _dated(history) if history else history_trials(space)
    trials = past + [trial_of(space, round) for round in _sound_mature_rounds(space)]
    weights = reward.weights(Outcomes([trial.readings for trial in trials]).metrics)

    from skillrl.lrp.training import train_predictor

    training = train_predictor(trials, weights, space.config)
    if history:
        add_history(space, past, history.origin)
    checkpoint = Predictor(
        artifact=space.artifacts.put(training.predictor.files()),
        weights=weights,
        short=reward.short,
        long=reward.long,
        experiments=training.experiments,
        trusted=training.trusted,
        errors=training.errors,
    )
    space.ledger.append([checkpoint], f"Train the predictor on {training.experiments} experiments")
    return checkpoint


def _dated(history: Reader) -> list[Trial]:
    trials = history.trials()
    for trial in trials:
        if not trial.name or trial.started_at is None:
            raise SkillrlError(
                f"{history.origin}: a history table needs `experiment` and `started_at` on every row, "
                "so that later experiments can test what earlier ones taught."
            )
    return trials


def retrain_if_due(space: Workspace) -> Predictor | None:
    """Train when the mature experiments have grown by a tenth."""
    reward, last = space.config.reward, current_predictor(space)
    if reward.short == reward.long:
        return None
    outcomes = [Outcomes([trial.readings]) for trial in history_trials(space)]
    outcomes += [Outcomes([trial_of(space, round).readings]) for round in _sound_mature_rounds(space)]
    usable = sum(
        all(o.is_mature(h, list(reward.weights(o.metrics))) for h in (reward.short, reward.long)) for o in outcomes
    )
    if not usable or (last and usable < _GROWTH_BEFORE_RETRAINING * last.experiments):
        return None
    from skillrl.lrp.training import TooLittleData

    try:
        return train_lrp(space)
    except TooLittleData:
        return None
