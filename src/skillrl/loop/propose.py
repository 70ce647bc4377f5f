"""Open a round: a control, and one branch for each edit."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime

from skillrl.document.actions import Edit
from skillrl.document.cost import cost_of_change
from skillrl.errors import CheckFailed
from skillrl.loop.arms import Candidate, Lineup, document_at, parameters_of
from skillrl.loop.best import branch_name, caught_up_best
from skillrl.loop.rounds import latest_state, rounds_of
from skillrl.loop.workspace import Workspace
from skillrl.store.events import Arm, Event, Round, SimulatedDay
from skillrl.store.git import Move
from skillrl.terminal import say


def propose(
    space: Workspace, skill: str, size: int | None = None, edits: Sequence[Edit] = (), new_adapter: bool = False
) -> Round:
    """People's edits come first, and the policy samples the rest of `size`."""
    git = space.repository
    best = caught_up_best(space, skill)
    if git.run("--no-optional-locks", "status", "--porcelain", "--", f":(literal){skill}"):
        say(f"{skill} has uncommitted changes; the round starts from the committed version")
    control, state = document_at(space, best.commit, skill), latest_state(space, skill)
    lineup = Lineup(space, control, state, parameters_of(space, control, state))
    for edit in edits:
        lineup.add(edit)

    size = size or len(edits) or space.config.optimizer.rollouts
    number = max((round.number for round in rounds_of(space)), default=0) + 1
    round_id = f"{number:05d}-{secrets.token_hex(3)}"
    events: list[Event] = []
    if size > len(edits):
        from skillrl.loop.sampled_arms import add_sampled_arms

        events.append(add_sampled_arms(lineup, size - len(edits), round_id, new_adapter))
    if not lineup.candidates:
        raise CheckFailed(
            f"No edit of {skill} is worth an arm: each was refused, changed no parameter or is known to lose. "
            "Widen the whitelist, or bring your own with --edit."
        )
    if len(lineup.candidates) < size:
        say(f"Only {len(lineup.candidates)} of {size} edits were worth an arm")

    arms = [
        _commit_arm(lineup, candidate, best.commit, number, f"a{index}")
        for index, candidate in enumerate(lineup.candidates, 1)
    ]
    round = Round(
        round_id=round_id,
        number=number,
        skill=skill,
        opened_at=datetime.now(UTC).isoformat(timespec="seconds"),
        day=space.ledger.count(SimulatedDay),
        user_branch=git.current_branch(),
        user_commit=best.user_commit,
        control_commit=best.commit,
        parameters=lineup.parameters,
        state=state,
        arms=arms,
    )
    moves = [best.move, *(Move(arm.branch, arm.commit) for arm in arms)]
    space.ledger.append([round, *events], f"Open round {number} of {skill}", moves)
    return round


def _commit_arm(lineup: Lineup, candidate: Candidate, parent: str, number: int, arm: str) -> Arm:
    space, skill, edit = lineup.space, lineup.control.name, candidate.edit
    message = f"Round {number}, {arm}: {edit.action} {edit.location}"
    return Arm(
        arm=arm,
        branch=branch_name(skill, f"r{number}-{arm}"),
        commit=space.repository.commit([parent], {skill: candidate.document.data}, message),
        location=edit.location,
        action=edit.action,
        content=edit.content,
        cost=sum(part.cost for part in cost_of_change(lineup.control, candidate.document, space.config.cost)),
        parameters=candidate.parameters,
    )
