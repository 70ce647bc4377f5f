"""Where each skill stands, and what to do next."""

from typing import Any

from skillrl.loop.best import branch_name, latest_best
from skillrl.loop.rounds import has_results, is_mature, rounds_of, standing_promotions
from skillrl.loop.workspace import Workspace
from skillrl.store.events import Decision, Results, Round


def status(space: Workspace) -> dict[str, Any]:
    space.ledger.all(Results)  # one read for all rounds
    space.ledger.all(Decision)
    by_skill: dict[str, list[Round]] = {path: [] for path in space.skills()}
    for round in rounds_of(space):
        by_skill.setdefault(round.skill, []).append(round)
    skills = [_skill_status(space, path, rounds) for path, rounds in by_skill.items()]
    steps = [skill["next"] for skill in sorted(skills, key=lambda skill: not skill["rounds"])]
    return {"skills": skills, "next": steps[0] if steps else "commit a skill, then run `skillrl propose FILE`"}


def _skill_status(space: Workspace, path: str, rounds: list[Round]) -> dict[str, Any]:
    best = latest_best(space, rounds)
    listed = [
        {
            "round": round.number,
            "state": _state(space, round),
            "arms": len(round.arms),
            "promoted": [move.verdict.arm for move in standing_promotions(space, round.round_id)],
        }
        for round in rounds
    ]
    return {
        "path": path,
        "best": {"branch": branch_name(path, "best") if best else None, "parameters": best[1] if best else {}},
        "rounds": listed,
        "next": _next_step(space, path, listed),
    }


def _state(space: Workspace, round: Round) -> str:
    if not has_results(space, round):
        return "open"
    if not is_mature(space, round):
        return "early"
    decision = space.ledger.last(Decision, round.round_id)
    return "decided" if decision and decision.results_seen == space.ledger.count(Results, round.round_id) else "mature"


def _next_step(space: Workspace, path: str, rounds: list[dict[str, Any]]) -> str:
    if space.config.experiment.kind != "manual":
        return "run `skillrl optimize`"
    if any(round["state"] == "mature" for round in rounds):
        return "run `skillrl promote`"
    if waiting := [round["round"] for round in rounds if round["state"] in ("open", "early")]:
        return f"run `skillrl record-result TABLE --round {waiting[0]}` when its results are in"
    git = space.repository
    if any(r["promoted"] for r in rounds) and git.resolve(f"{branch_name(path, 'best')}:{path}") != git.resolve(
        f"HEAD:{path}"
    ):
        return f"run `skillrl promote --merge` to take the best version, or `skillrl propose {path}`"
    return f"run `skillrl propose {path}`"
