"""One pass of the loop: collect, decide, train, and open the next round. It does what is due and ends."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil

from skillrl.config import horizon_days
from skillrl.errors import CheckFailed
from skillrl.experiments.backend import CommandPlatform, ManualPlatform, Platform, Request, Variant
from skillrl.loop.promote import Ruling, decide, undecided_rounds
from skillrl.loop.propose import propose
from skillrl.loop.record import record
from skillrl.loop.rounds import has_results, is_mature, outcomes_of, rounds_of
from skillrl.loop.train_drpo import train_drpo
from skillrl.loop.train_lrp import retrain_if_due
from skillrl.loop.workspace import Workspace
from skillrl.results.readings import CONTROL
from skillrl.results.scores import planned_shares
from skillrl.store.events import Round, SimulatedDay
from skillrl.terminal import say


@dataclass
class Pass:
    opened: list[Round] = field(default_factory=list)
    rulings: list[Ruling] = field(default_factory=list)
    drpo_updates: int = 0
    waiting: list[str] = field(default_factory=list)


def optimize(space: Workspace, skills: Sequence[str], passes: int = 1, open_rounds: bool = True) -> list[Pass]:
    """Stops early when a pass can open no round."""
    platform, done = _platform(space), []
    for _ in range(passes):
        done.append(_one_pass(space, platform, skills, open_rounds))
        if open_rounds and not done[-1].opened:
            break
    return done


def _platform(space: Workspace) -> Platform:
    kind = space.config.experiment.kind
    if kind == "simulator":
        from skillrl.experiments.simulator.platform import SimulatedPlatform

        return SimulatedPlatform(space.config)
    return CommandPlatform(space.config, space.root) if kind == "command" else ManualPlatform()


def _one_pass(space: Workspace, platform: Platform, skills: Sequence[str], open_rounds: bool) -> Pass:
    result = Pass()
    if space.config.experiment.kind == "simulator":
        space.ledger.append([SimulatedDay()], "Advance the simulator by a day")
    for skill in skills:
        for round in _running(space, skill):
            _collect(space, platform, round)
    _learn(space, skills, result)
    for skill in skills if open_rounds else ():
        try:
            _check_room(space, skill)
            round = propose(space, skill)
        except CheckFailed as reason:
            result.waiting.append(str(reason))
            continue
        say(f"Opened round {round.number} of {skill} with {len(round.arms)} arms")
        result.opened.append(round)
        _collect(space, platform, round)
        if is_mature(space, round):
            _learn(space, [skill], result)
    return result


def _running(space: Workspace, skill: str) -> list[Round]:
    return [round for round in rounds_of(space, skill) if not is_mature(space, round)]


def _check_room(space: Workspace, skill: str) -> None:
    """Rounds overlap, but they must not pile up behind a platform or a person that is not answering."""
    running = _running(space, skill)
    if space.config.experiment.kind == "manual":
        if running and not has_results(space, running[-1]):
            number = running[-1].number
            raise CheckFailed(f"Round {number} is waiting for `skillrl record-result TABLE --round {number}`.")
    elif len(running) > 2 * ceil(horizon_days(space.config.reward.long)):
        raise CheckFailed(
            f"{len(running)} rounds of {skill} are waiting for results, from round {running[0].number} on."
        )


def variants_of(space: Workspace, round: Round) -> list[Variant]:
    control_share, arm_share = planned_shares(space.config.experiment.control_share, len(round.arms))
    commits = [round.control_commit, *(arm.commit for arm in round.arms)]
    control, *texts = space.repository.blobs([f"{commit}:{round.skill}" for commit in commits])
    arms = (Variant(arm.arm, text, arm.parameters, arm_share) for arm, text in zip(round.arms, texts, strict=True))
    return [Variant(CONTROL, control, round.parameters, control_share), *arms]


def _collect(space: Workspace, platform: Platform, round: Round) -> None:
    today, recorded = space.ledger.count(SimulatedDay), outcomes_of(space, round).horizons
    reader = platform.results(Request(round.number, round.skill, variants_of(space, round), round.day, today, recorded))
    if reader and reader.trials():
        for warning in record(space, reader, round.number).warnings:
            say(f"Round {round.number}: {warning}")


def _learn(space: Workspace, skills: Sequence[str], result: Pass) -> None:
    retrain_if_due(space)
    for ruling in decide(space, [round for skill in skills for round in undecided_rounds(space, skill)]):
        result.rulings.append(ruling)
        for line in [*ruling.news(), *ruling.warnings]:
            say(line)
    result.drpo_updates += len(train_drpo(space).updates)
