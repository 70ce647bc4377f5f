"""Add one arm's edit to the best branch, or take it back."""

from math import isclose
from typing import Literal

from skillrl.document.align import Conflict, merge
from skillrl.document.parse import parse
from skillrl.errors import Refused
from skillrl.loop.arms import document_at, parameters_of
from skillrl.loop.best import branch_name, latest_best
from skillrl.loop.rounds import rounds_of
from skillrl.loop.workspace import Workspace
from skillrl.store.events import Arm, BestMoved, Parameters, Round, Verdict, changes
from skillrl.store.git import Move


def move_best(
    space: Workspace, round: Round, arm: Arm, verdict: Verdict, action: Literal["promote", "revert"]
) -> BestMoved:
    """Carry the arm's edit, or its undoing, over to wherever the best branch has got to since."""
    git, skill, branch = space.repository, round.skill, branch_name(round.skill, "best")
    tip = git.tip(branch)
    parent = tip or (latest_best(space, rounds_of(space, skill)) or (round.control_commit,))[0]
    best, before, after = (document_at(space, commit, skill) for commit in (parent, round.control_commit, arm.commit))
    tested = {before.data: round.parameters, after.data: arm.parameters}
    if action == "revert":
        before, after = after, before
    try:
        merged = parse(merge(before.data, best.data, after.data), skill)
    except Conflict as conflict:
        raise Refused(f"line {conflict.line} has been changed again since") from conflict
    if merged.data == best.data:
        raise Refused("the best version has that text already")
    was, now = (tested[d.data] if d.data in tested else parameters_of(space, d, round.state) for d in (best, merged))
    if action == "promote":
        _check_compatible(space, round, arm, was, now)
    lift = "" if verdict.lift is None else f", {verdict.lift:+.2%}"
    message = (
        f"{action.capitalize()} round {round.number}, {arm.arm}{lift}\n\n{arm.action} {arm.location}: {verdict.reason}."
    )
    commit = git.commit([parent], {skill: merged.data}, message)
    move = BestMoved(
        round_id=round.round_id,
        action=action,
        verdict=verdict,
        commit=commit,
        parameters=now,
        latest_round=rounds_of(space)[-1].number,
    )
    space.ledger.append([move], message, [Move(branch, commit, tip)])
    return move


def _check_compatible(space: Workspace, round: Round, arm: Arm, was: Parameters, now: Parameters) -> None:
    """Winners add up only where each makes exactly the change that was tested."""
    tested = changes(round.parameters, arm.parameters)
    for move in space.ledger.all(BestMoved, round.round_id):
        winner = round.deltas()[move.verdict.arm]
        if not tested or not winner or tested.keys() & winner.keys():
            raise Refused(f"{move.verdict.arm} won this round, and only changes to different parameters add up")
    if changes(was, now).keys() != tested.keys() or not all(
        isclose(was[name], round.parameters[name]) and isclose(now[name], arm.parameters[name]) for name in tested
    ):
        raise Refused("its parameters have changed since, so this is no longer what was tested")
