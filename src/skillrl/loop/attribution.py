"""What was tried, and which edit wrote each line."""

from dataclasses import dataclass
from typing import Any

from skillrl.document.align import differing_ranges
from skillrl.errors import SkillrlError
from skillrl.loop.best import branch_name
from skillrl.loop.carry import latest_verdicts
from skillrl.loop.rounds import headings, rounds_of, standing_promotions, state_of, texts_of
from skillrl.loop.workspace import Workspace
from skillrl.results.readings import CONTROL
from skillrl.store.events import BestMoved, Decision, Round

_OUTCOME_OF_MOVE = {"promote": "promoted", "revert": "reverted", "supersede": "superseded"}
_OUTCOME_OF_ROUND = {"decided": "rejected", "abandoned": "abandoned"}


def fates(space: Workspace, round: Round) -> dict[str, tuple[str, str]]:
    """What became of each arm, and why."""
    verdicts, outcome = latest_verdicts(space, round.round_id), _OUTCOME_OF_ROUND.get(state_of(space, round), "pending")
    found = {arm.arm: (outcome, verdicts[arm.arm].reason if arm.arm in verdicts else "") for arm in round.arms}
    moves = space.ledger.all(BestMoved, round.round_id)
    return found | {move.verdict.arm: (_OUTCOME_OF_MOVE[move.action], move.verdict.reason) for move in moves}


def log(space: Workspace, skill: str | None, section: str | None, outcome: str | None) -> list[dict[str, Any]]:
    rounds, entries = rounds_of(space, skill), []
    for kind in (Decision, BestMoved):
        space.ledger.preload(kind, [round.round_id for round in rounds])
    for round in rounds:
        verdicts = latest_verdicts(space, round.round_id)
        for arm, (result, reason) in zip(round.arms, fates(space, round).values(), strict=True):
            in_section = section is None or any(f"/{section.lower()}/" in f"/{name}/" for name in arm.sections)
            if in_section and outcome in (None, result):
                verdict = verdicts.get(arm.arm)
                entries.append(
                    {"round": round.number, "skill": round.skill, **arm.model_dump(exclude={"parameters"})}
                    | {"summary": round.describe(arm.arm), "outcome": result, "reason": reason}
                    | {name: getattr(verdict, name, None) for name in ("lift", "interval", "source")}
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
    lines: int | None = None  # that the edit wrote, which share its lift


def blame(space: Workspace, skill: str) -> list[BlamedLine]:
    """Each line of the best version, with the standing promotion that wrote it."""
    git = space.repository
    data = git.read(branch_name(skill, "best"), skill) or git.read("HEAD", skill)
    if data is None:
        raise SkillrlError(f"{skill} is not committed. Check the path, or commit it first.")
    lines = data.splitlines()
    blamed = [BlamedLine(number, line.decode(errors="replace")) for number, line in enumerate(lines, 1)]
    rounds = {round.round_id: round for round in headings(space, skill)}
    for move in standing_promotions(space):
        if (round := rounds.get(move.round_id)) is None:
            continue
        before, after = (text.splitlines() for text in texts_of(space, round, [CONTROL, move.verdict.arm]))
        verdict = latest_verdicts(space, round.round_id).get(move.verdict.arm, move.verdict)
        since = differing_ranges(after, lines)
        written = [n for _, _, start, end in differing_ranges(before, after) for n in range(start, end)]
        for index in written:
            if not any(start <= index < end for start, end, _, _ in since):
                now = index + sum((d - c) - (b - a) for a, b, c, d in since if b <= index)
                blamed[now] = BlamedLine(
                    now + 1, blamed[now].text, round.number, verdict.arm, verdict.lift, verdict.source, len(written)
                )
    return blamed
