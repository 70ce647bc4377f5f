"""Add one arm's edit to the best branch, or take it back."""

from dataclasses import dataclass
from math import isclose

from skillrl.document.align import Conflict, merge
from skillrl.document.parse import parse
from skillrl.errors import Refused
from skillrl.loop.arms import document_at, parameters_of
from skillrl.loop.best import branch_name, caught_up_best
from skillrl.loop.rounds import promotions_since, texts_of
from skillrl.loop.workspace import Workspace
from skillrl.results.readings import CONTROL
from skillrl.store.branches import Move
from skillrl.store.events import BestMoved, Decision, Parameters, Round, Verdict, changes

Promotion = tuple[Round, Verdict]


def latest_verdicts(space: Workspace, round_id: str) -> dict[str, Verdict]:
    decision = space.ledger.last(Decision, round_id)
    return {verdict.arm: verdict for verdict in decision.verdicts} if decision else {}


def verdict_today(space: Workspace, move: BestMoved) -> Verdict:
    """A promotion's verdict, or the one that later results have given its arm."""
    decided_since = space.ledger.time(Decision, move.round_id) > space.ledger.written(move)
    return latest_verdicts(space, move.round_id)[move.verdict.arm] if decided_since else move.verdict


def carried(space: Workspace, text: bytes, round: Round, arm: str, undo: bool = False) -> bytes:
    """The text with an arm's edit, or its undoing, made wherever its lines have got to."""
    before, after = texts_of(space, round, [arm, CONTROL] if undo else [CONTROL, arm])
    try:
        return merge(before, text, after)
    except Conflict as conflict:
        raise Refused(f"line {conflict.line} has been changed again since") from conflict


@dataclass
class _Best:
    space: Workspace
    round: Round

    def __post_init__(self) -> None:
        self.branch = branch_name(self.round.skill, "best")
        self.tip = self.space.repository.tip(self.branch)
        self.parent = self.tip or caught_up_best(self.space, self.round.skill).commit
        self.text = document_at(self.space, self.parent, self.round.skill).data

    def parameters(self, text: bytes, arm: str) -> Parameters:
        """An agent is not asked again about a text that was tested."""
        settings = [self.round.parameters, self.round.arm(arm).parameters]
        tested = dict(zip(texts_of(self.space, self.round, [CONTROL, arm]), settings, strict=True))
        return (
            tested[text]
            if text in tested
            else parameters_of(self.space, parse(text, self.round.skill), self.round.state)
        )

    def move(self, text: bytes, verdict: Verdict, promoting: bool, superseded: list[Promotion]) -> BestMoved:
        if text == self.text:
            raise Refused("the best version has that text already")
        round, arm = self.round, self.round.arm(verdict.arm)
        lift = "" if verdict.lift is None else f", {verdict.lift:+.2%}"
        subject = f"{'Promote' if promoting else 'Revert'} round {round.number}, {arm.arm}{lift}"
        message = f"{subject}\n\n{arm.action} {arm.location}: {verdict.reason}."
        move = BestMoved(
            round_id=round.round_id,
            action="promote" if promoting else "revert",
            verdict=verdict,
            parameters=self.parameters(text, arm.arm),
            commit=self.space.repository.commit([self.parent], {round.skill: text}, message),
        )
        why = f"round {round.number}, {arm.arm} did better and took its place"
        gone = [
            move.model_copy(update={"round_id": r.round_id, "action": "supersede", "verdict": v.overruled(why)})
            for r, v in superseded
        ]
        self.space.ledger.append([*gone, move], message, [Move(self.branch, move.commit, self.tip)])
        return move


def take_back(space: Workspace, round: Round, verdict: Verdict) -> BestMoved:
    best = _Best(space, round)
    return best.move(carried(space, best.text, round, verdict.arm, undo=True), verdict, False, [])


def add_to_best(space: Workspace, round: Round, verdict: Verdict) -> BestMoved:
    """Winners add up only where each makes exactly the change that was tested."""
    best, rivals = _Best(space, round), _rivals(space, round, verdict.arm)
    if rivals:
        _check_beats(space, verdict, rivals)
    cleared = best.text
    for other, theirs in reversed(rivals):
        cleared = carried(space, cleared, other, theirs.arm, undo=True)
    text = carried(space, cleared, round, verdict.arm)
    if text != cleared:
        was, now = (best.parameters(version, verdict.arm) for version in (cleared, text))
        tested, arm = round.deltas()[verdict.arm], round.arm(verdict.arm)
        if changes(was, now).keys() != tested.keys() or not all(
            isclose(was[name], round.parameters[name]) and isclose(now[name], arm.parameters[name]) for name in tested
        ):
            raise Refused("its parameters have changed since, so this is no longer what was tested")
    return best.move(text, verdict, True, rivals)


def _rivals(space: Workspace, round: Round, arm: str) -> list[Promotion]:
    """Promotions since the round opened that moved the arm's parameters, and those that were built on them.

    An arm of several edits replaces all that came since, so that the best version is the very one that was tested.
    """
    moved, rivals = set(round.deltas()[arm]), []
    for move in space.ledger.all(BestMoved, round.round_id):
        if move.action == "revert" and not (moved and moved.isdisjoint(round.deltas()[move.verdict.arm])):
            raise Refused(f"the round's winner there, {move.verdict.arm}, was reverted")
    for other, move in promotions_since(space, round):
        theirs = other.deltas()[move.verdict.arm]
        if other.round_id == round.round_id and not (moved and theirs and space.config.search.several_winners):
            raise Refused(f"{move.verdict.arm} won this round, and only changes to different parameters add up")
        if round.arm(arm).origin == "combined" or not moved.isdisjoint(theirs):
            moved |= theirs.keys()
            rivals.append((other, verdict_today(space, move)))
    return rivals


def _check_beats(space: Workspace, verdict: Verdict, rivals: list[Promotion]) -> None:
    """Both sides have passed the gate. The newcomer must lead by more than its own standard error."""
    lifts = [theirs.lift for _, theirs in rivals if theirs.lift is not None]
    comparable = space.config.search.several_winners and len(lifts) == len(rivals)
    if not (comparable and verdict.lift and verdict.lift - (verdict.error or 0) > sum(lifts)):
        names = ", ".join(f"round {other.number}, {theirs.arm}" for other, theirs in rivals)
        raise Refused(f"it is not clearly ahead of {names}, whose place it would take")
