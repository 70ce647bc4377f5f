"""Put rounds before the gate, and move the best branch to match."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from skillrl.errors import CheckFailed, Refused
from skillrl.loop.best import merge_into_checkout
from skillrl.loop.carry import move_best
from skillrl.loop.rounds import find_round, has_results, is_mature, rounds_of, standing_promotions
from skillrl.loop.score import Scorer
from skillrl.loop.workspace import Workspace
from skillrl.results.gate import harm, judge
from skillrl.results.scores import ArmScore
from skillrl.store.events import BestMoved, Decision, Results, Round, Verdict


@dataclass
class Ruling:
    round: Round
    verdicts: list[Verdict] = field(default_factory=list)
    moves: list[BestMoved] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def news(self) -> list[str]:
        lines = []
        for move in self.moves:
            verdict, done = move.verdict, {"promote": "Promoted", "revert": "Reverted"}[move.action]
            lift = "" if verdict.lift is None else f", {verdict.lift:+.2%} {verdict.source}"
            why = f": {verdict.reason}" if move.action == "revert" else ""
            lines.append(
                f"{done} round {self.round.number}, {verdict.arm} ({self.round.describe(verdict.arm)}){lift}{why}"
            )
        return lines


def undecided_rounds(space: Workspace, skill: str | None) -> list[Round]:
    """Those with results, or a predictor, that their last decision did not see."""
    checkpoint = Scorer(space).checkpoint

    def is_new(round: Round) -> bool:
        last = space.ledger.last(Decision, round.round_id)
        if last is None or last.results_seen != space.ledger.count(Results, round.round_id):
            return True
        return bool(checkpoint and checkpoint.trusted) and last.predictor is None and not is_mature(space, round)

    return [round for round in rounds_of(space, skill) if has_results(space, round) and is_new(round)]


def promote(space: Workspace, skill: str | None, number: int | None, merge: bool) -> tuple[list[Ruling], list[str]]:
    """The rulings, and the skills that were merged. The latest results are always judged afresh."""
    if number is None:
        latest = [round for round in rounds_of(space, skill) if has_results(space, round)][-1:]
        rounds = list({round.round_id: round for round in undecided_rounds(space, skill) + latest}.values())
    else:
        rounds = [find_round(space, number)]
    rulings = decide(space, rounds)
    played = dict.fromkeys(round.skill for round in (rounds if number else rounds_of(space, skill)))
    present = (path for path in played if merge and space.repository.resolve(f"HEAD:{path}"))
    return rulings, [path for path in present if merge_into_checkout(space, path)]


def decide(space: Workspace, rounds: Sequence[Round]) -> list[Ruling]:
    scorer = Scorer(space)
    return [_decide(space, round, scorer) for round in rounds]


def _decide(space: Workspace, round: Round, scorer: Scorer) -> Ruling:
    scores, ruling = scorer.of_round(round), Ruling(round)
    earlier = {move.verdict.arm: move for move in space.ledger.all(BestMoved, round.round_id)}
    pairs = zip(round.arms, scores.arms, strict=True)
    for arm, score in sorted(pairs, key=lambda pair: _strongest_first(pair[1])):
        must_go = None
        if arm.arm not in earlier:
            verdict = _verdict(score, *judge(score, scores, space.config, scorer.trusted))
        elif earlier[arm.arm].action == "revert":
            verdict = _verdict(score, False, "it was reverted")
        else:
            must_go = harm(score, scores, space.config)
            verdict = _verdict(score, False, must_go or "it is promoted already")
        try:
            if verdict.passed or must_go:
                ruling.moves.append(move_best(space, round, arm, verdict, "revert" if must_go else "promote"))
        except Refused as obstacle:
            verdict = _verdict(score, False, f"{verdict.reason}, but {obstacle}")
            if must_go:
                ruling.warnings.append(f"Round {round.number}, {arm.arm} was not reverted: {verdict.reason}.")
        ruling.verdicts.append(verdict)
    decision = Decision(
        round_id=round.round_id,
        results_seen=space.ledger.count(Results, round.round_id),
        predictor=scorer.checkpoint.artifact if scorer.checkpoint and scorer.trusted else None,
        verdicts=ruling.verdicts,
    )
    if decision != space.ledger.last(Decision, round.round_id):
        space.ledger.append([decision], f"Decide round {round.number}")
    return ruling


def _strongest_first(score: ArmScore) -> float:
    estimate = score.estimate
    return -(estimate.difference if estimate.lift is None else estimate.lift) if estimate else float("inf")


def _verdict(score: ArmScore, passed: bool, reason: str) -> Verdict:
    lift, interval = (score.estimate.lift, score.estimate.interval()) if score.estimate else (None, None)
    return Verdict(arm=score.arm, passed=passed, reason=reason, lift=lift, interval=interval, source=score.source)


def revert(space: Workspace, skill: str | None, number: int | None, arm_id: str | None) -> Ruling:
    """Take back the latest promotion that matches."""
    rounds = {round.round_id: round for round in rounds_of(space, skill) if number in (None, round.number)}
    matching = [m for m in standing_promotions(space) if m.round_id in rounds and arm_id in (None, m.verdict.arm)]
    if not matching:
        raise CheckFailed("There is no such promotion to revert. `skillrl log --outcome promoted` lists them.")
    round = rounds[matching[-1].round_id]
    verdict = matching[-1].verdict.model_copy(update={"passed": False, "reason": "reverted by hand"})
    arm = next(arm for arm in round.arms if arm.arm == verdict.arm)
    try:
        return Ruling(round, [verdict], [move_best(space, round, arm, verdict, "revert")])
    except Refused as obstacle:
        raise CheckFailed(
            f"Round {round.number}, {arm.arm} cannot be reverted: {obstacle}. Revert that first."
        ) from None
