"""Rounds overlap, so an arm that passes the gate must also be weighed against what was promoted meanwhile."""

from collections.abc import Sequence
from math import hypot, prod

from skillrl.errors import Refused
from skillrl.loop.rounds import promotions_since
from skillrl.loop.workspace import Workspace
from skillrl.store.events import BestMoved, Decision, Round, Verdict

Promotion = tuple[Round, Verdict]
BY_HAND = "reverted by hand"
_LEAD = 1.5  # in standard errors
_CLASH = 0.1  # how much of other winners' lift an edit that was not tested with them may undo


def latest_verdicts(space: Workspace, round_id: str) -> dict[str, Verdict]:
    decision = space.ledger.last(Decision, round_id)
    return {verdict.arm: verdict for verdict in decision.verdicts} if decision else {}


def verdict_today(space: Workspace, move: BestMoved) -> Verdict:
    """A promotion's verdict, or the one that later results have given its arm."""
    decided_since = space.ledger.time(Decision, move.round_id) > space.ledger.written(move)
    return latest_verdicts(space, move.round_id)[move.verdict.arm] if decided_since else move.verdict


def displaced_by(space: Workspace, round: Round, verdict: Verdict, fresh: Sequence[Verdict]) -> list[Promotion]:
    """Promotions since the round opened that moved the arm's parameters, and those that were built on them.

    An arm of several edits replaces all that came since, so that the best version is the very one that was tested.
    `fresh` are the verdicts that the round's other arms have just been given.
    """
    moved, rivals, beneath = set(round.deltas()[verdict.arm]), [], []
    _check_not_vetoed(space, round, moved)
    for other, move in promotions_since(space, round):
        theirs = other.deltas()[move.verdict.arm]
        just_judged = (v for v in fresh if (round.round_id, v.arm) == (other.round_id, move.verdict.arm))
        promotion = other, next(just_judged, None) or verdict_today(space, move)
        if other.round_id == round.round_id and not (moved and theirs and space.config.search.several_winners):
            raise Refused(f"{move.verdict.arm} won this round, and only changes to different parameters add up")
        if round.arm(verdict.arm).origin == "combined" or not moved.isdisjoint(theirs):
            moved |= theirs.keys()
            rivals.append(promotion)
        elif other.round_id != round.round_id or other.arm(move.verdict.arm).origin == "combined":
            beneath.append(promotion)
    if rivals and not (space.config.search.several_winners and _beats(verdict, rivals)):
        raise Refused(f"it is not clearly ahead of {names_of(rivals)}, whose place it would take")
    if beneath and (verdict.lift or 0) - (verdict.error or 0) < _CLASH * sum(v.lift or 0 for _, v in beneath):
        raise Refused(f"its gain is too small to risk beside {names_of(beneath)}, which it was not tested with")
    return rivals


def names_of(promotions: list[Promotion]) -> str:
    return ", ".join(f"round {round.number}, {verdict.arm}" for round, verdict in promotions)


def _check_not_vetoed(space: Workspace, round: Round, moved: set[str]) -> None:
    """A person who took the winner back does not want its runner-up."""
    for move in space.ledger.all(BestMoved, round.round_id):
        if move.verdict.reason == BY_HAND and not (moved and moved.isdisjoint(round.deltas()[move.verdict.arm])):
            raise Refused(f"the round's winner there, {move.verdict.arm}, was reverted")


def _beats(verdict: Verdict, rivals: list[Promotion]) -> bool:
    """Both sides have passed the gate. A rival's error protects it only where it is a measured one."""
    lifts = [theirs.lift for _, theirs in rivals if theirs.lift is not None]
    error = hypot(verdict.error or 0, *(theirs.error or 0 for _, theirs in rivals if theirs.source == "observed"))
    together = prod(1 + lift for lift in lifts) - 1
    return len(lifts) == len(rivals) and verdict.lift is not None and verdict.lift - _LEAD * error > together
