"""Rounds as the ledger tells them."""

from datetime import datetime

from skillrl.errors import SkillrlError
from skillrl.loop.workspace import Workspace
from skillrl.results.dates import days_since_epoch
from skillrl.results.readings import CONTROL, Outcomes, Trial, readings_in
from skillrl.store.events import BestMoved, Results, Round, changes


def rounds_of(space: Workspace, skill: str | None = None) -> list[Round]:
    return [round for round in space.ledger.all(Round) if skill in (None, round.skill)]


def find_round(space: Workspace, number: int) -> Round:
    rounds = rounds_of(space)
    if found := [round for round in rounds if round.number == number]:
        return found[-1]
    known = f"The latest is {rounds[-1].number}" if rounds else "Open one with `skillrl propose`"
    raise SkillrlError(f"There is no round {number}. {known}.")


def outcomes_of(space: Workspace, round: Round) -> Outcomes:
    return Outcomes([results.readings for results in space.ledger.all(Results, round.round_id)])


def has_results(space: Workspace, round: Round) -> bool:
    return space.ledger.count(Results, round.round_id) > 0


def is_mature(space: Workspace, round: Round) -> bool:
    outcomes, reward = outcomes_of(space, round), space.config.reward
    return outcomes.is_mature(reward.long, list(reward.metrics or outcomes.metrics))


def standing_promotions(space: Workspace, round_id: str | None = None) -> list[BestMoved]:
    """Those that were not reverted, oldest first."""
    latest = {(move.round_id, move.verdict.arm): move for move in space.ledger.all(BestMoved, round_id)}
    return [move for move in latest.values() if move.action == "promote"]


def latest_state(space: Workspace, skill: str) -> dict[str, float]:
    """What a task agent is told: the control's latest means, by `pes@7d`, and by `pes` for the short horizon."""
    state: dict[str, float] = {}
    reward = space.config.reward
    for round in reversed(rounds_of(space, skill)):
        outcomes = outcomes_of(space, round)
        for arm, horizon, metric in outcomes.series:
            if arm == CONTROL:
                state.setdefault(f"{metric}@{horizon}", outcomes.mean((arm, horizon, metric)))
        if is_mature(space, round):
            break
    for horizon in (reward.long, reward.short):
        state |= {name.rpartition("@")[0]: value for name, value in state.items() if name.endswith(f"@{horizon}")}
    return state


def trial_of(space: Workspace, round: Round) -> Trial:
    """The round in the shape of a history table's experiment."""
    simulated = space.config.experiment.kind == "simulator"
    return Trial(
        name=f"round {round.number}",
        started_at=round.day if simulated else days_since_epoch(datetime.fromisoformat(round.opened_at)),
        deltas=round.deltas(),
        moved=changes(rounds_of(space, round.skill)[0].parameters, round.parameters),
        readings=readings_in(outcomes_of(space, round).series),
    )
