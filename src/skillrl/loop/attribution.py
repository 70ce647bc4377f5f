"""What was tried, and which edit wrote each line."""

from dataclasses import dataclass
from typing import Any

from skillrl.document.align import differing_ranges
from skillrl.errors import SkillrlError
from skillrl.loop.best import branch_name
from skillrl.loop.rounds import rounds_of, standing_promotions
from skillrl.loop.workspace import Workspace
from skillrl.store.events import BestMoved, Decision, Round, Verdict


def _latest_verdicts(space: Workspace, round: Round) -> dict[str, Verdict]:
    decision = space.ledger.last(Decision, round.round_id)
    return {verdict.arm: verdict for verdict in decision.verdicts} if decision else {}


def log(space: Workspace, skill: str | None, section: str | None, outcome: str | None) -> list[dict[str, Any]]:
    space.ledger.all(Decision)
    entries = []
    for round in rounds_of(space, skill):
        verdicts = _latest_verdicts(space, round)
        moves = {move.verdict.arm: move for move in space.ledger.all(BestMoved, round.round_id)}
        for arm in round.arms:
            verdict, move = verdicts.get(arm.arm), moves.get(arm.arm)
            result = "rejected" if verdict and verdict.source == "observed" else "pending"
            if move:
                result = {"promote": "promoted", "revert": "reverted"}[move.action]
            in_section = section is None or f"/{section.lower()}/" in f"/{arm.location.partition(':')[0]}/"
            if in_section and outcome in (None, result):
                measured = verdict.model_dump(include={"lift", "interval", "source", "reason"}) if verdict else {}
                entries.append(
                    {"round": round.number, "skill": round.skill, **arm.model_dump(exclude={"parameters"})}
                    | {"summary": round.describe(arm.arm), "outcome": result}
                    | dict.fromkeys(("lift", "interval", "source", "reason"))
                    | measured
                    | ({"reason": move.verdict.reason} if move else {})
                )
    return entries


@dataclass(frozen=True)
class BlamedLine:
    line: int
    text: str
    round: int | None = None
    arm: str | None = None
    lift: float | None = None
    source: str | None = None


def blame(space: Workspace, skill: str) -> list[BlamedLine]:
    """Each line of the best version, with the standing promotion that wrote it."""
    git = space.repository
    data = git.read(branch_name(skill, "best"), skill) or git.read("HEAD", skill)
    if data is None:
        raise SkillrlError(f"{skill} is not committed. Check the path, or commit it first.")
    lines = data.splitlines()
    blamed = [BlamedLine(number, line.decode(errors="replace")) for number, line in enumerate(lines, 1)]
    rounds = {round.round_id: round for round in rounds_of(space, skill)}
    for move in standing_promotions(space):
        if (round := rounds.get(move.round_id)) is None:
            continue
        before, after = (text.splitlines() for text in git.blobs([f"{move.commit}{up}:{skill}" for up in ("^", "")]))
        verdict = _latest_verdicts(space, round).get(move.verdict.arm, move.verdict)
        since = differing_ranges(after, lines)
        for index in (n for _, _, start, end in differing_ranges(before, after) for n in range(start, end)):
            if not any(start <= index < end for start, end, _, _ in since):
                now = index + sum((d - c) - (b - a) for a, b, c, d in since if b <= index)
                blamed[now] = BlamedLine(
                    now + 1, blamed[now].text, round.number, verdict.arm, verdict.lift, verdict.source
                )
    return blamed
