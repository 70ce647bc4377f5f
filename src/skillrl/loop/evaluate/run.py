"""One pass of `optimize` over an eval set. It opens rounds with their results, and leaves promotion to its caller."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from skillrl.cases import Case
from skillrl.errors import CheckFailed, SkillrlError
from skillrl.experiments.eval.agent import AgentBackend
from skillrl.experiments.eval.cache import Cache
from skillrl.experiments.eval.command import CommandBackend
from skillrl.experiments.eval.runner import CaseScorer, Runner
from skillrl.experiments.eval.splits import cases_needed, fewest_cases, reserved_cases
from skillrl.loop.evaluate.case_sets import SHIPPED_CASES, CaseSet, cases_path, open_cases, share_left
from skillrl.loop.evaluate.held_out import run_held_out, test_id, too_few
from skillrl.loop.evaluate.searching import search
from skillrl.loop.evaluate.summary import held_out_line, runs_line
from skillrl.loop.propose.open_round import open_round, start_round
from skillrl.loop.state.rounds import rounds_in
from skillrl.loop.state.skills import whole_version
from skillrl.loop.workspace import Workspace
from skillrl.proposers.cases.proposers import Replies
from skillrl.search.cases.climb import Climb
from skillrl.search.cases.stack import stacked
from skillrl.stats.readings import CONTROL
from skillrl.store.eval_events import Evaluated, HeldOutUse, KeptEdit
from skillrl.store.events import Results, Round
from skillrl.terminal import say

if TYPE_CHECKING:
    from skillrl.proposers.cases.learner import EvalAdapter

_ENOUGH_CASES, _OPTIMISM = 40, 4  # a search's own cases overstate its gain
_LONGEST_ID = 40


@dataclass
class Evaluations:
    opened: list[Round] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)  # why a skill has no new round, or why its round cannot pass


def evaluate(space: Workspace, skills: Sequence[str], open_rounds: bool = True) -> Evaluations:
    """Test each skill's waiting rounds, or else search for a better version. The skills share the budget."""
    settings, found = space.config.experiment, Evaluations()
    skills = [skill for skill in skills if settings.cases or (space.root / cases_path(space, skill)).exists()]
    if not skills:
        raise SkillrlError(f"No skill has an {SHIPPED_CASES}. Set experiment.cases in skillrl.yaml to your cases.")
    with closing(Cache(space.repository.private_folder / "evals")) as cache:
        left, adapter = settings.budget, _adapter(space, cache)
        for number, skill in enumerate(skills):
            cases = open_cases(space, skill)
            runner = Runner(_backend(space, cache, cases), cache, left // (len(skills) - number))
            try:
                if waiting := rounds_in(space, ("open",), skill):
                    _test_round(space, waiting[0], cases, runner, found)
                elif open_rounds:
                    _improve(space, skill, cases, runner, adapter, found)
            except CheckFailed as reason:
                found.waiting.append(str(reason))
            if runner.failed:
                say(f"{runner.failed} case runs failed. They count as missing, not as zero")
            left -= runner.spent
        cache.finish_pass()
        if adapter:
            adapter.save()
    return found


def _adapter(space: Workspace, cache: Cache) -> EvalAdapter | None:
    if not space.config.optimizer.learn or space.config.optimizer.prose is False:
        return None
    from skillrl.proposers.cases.learner import EvalAdapter

    return EvalAdapter(space.config, cache)


def _backend(space: Workspace, cache: Cache, cases: CaseSet) -> CaseScorer:
    if space.config.experiment.command:
        return CommandBackend(space.config.experiment, space.root, cache.folder)
    return AgentBackend(space.config, space.root, cache, cases.path, cases.cases)


def _test_round(space: Workspace, round: Round, cases: CaseSet, runner: Runner, found: Evaluations) -> None:
    """A round that `propose` opened."""
    versions = {arm: whole_version(space, round, arm) for arm in [CONTROL, *(arm.arm for arm in round.arms)]}
    held_out, share = cases.split.held_out[: runner.budget // len(versions)], round.alpha_share or 0.5
    if not held_out:
        raise CheckFailed(too_few(0, space.config.gate.alpha * share, cases.path))
    say(f"Running round {round.number} on {len(held_out)} held-out cases")
    tested = run_held_out(runner, versions, held_out, space.config, share, cases.path)
    summary = Evaluated(round_id=round.round_id, results=tested.results, held_out_runs=runner.spent)
    results = Results(round_id=round.round_id, origin="held-out cases", readings=tested.readings)
    space.ledger.append([results, summary, tested.use], f"Record results of round {round.number}")
    _report(summary)
    found.waiting += filter(None, [tested.advice])


def _improve(
    space: Workspace, skill: str, cases: CaseSet, runner: Runner, adapter: EvalAdapter | None, found: Evaluations
) -> None:
    config, split, budget = space.config, cases.split, runner.budget
    share = share_left(space, split.held_out)
    level = config.gate.alpha * share
    if not split.search or not split.held_out:
        lacks_search = f"Every case of {cases.path} is held out. Give some the split `train`, or none."
        raise CheckFailed(too_few(0, level, cases.path) if split.search else lacks_search)
    say(f"{skill}: {len(split.search)} cases to search on, {len(split.held_out)} held out, {budget} case runs")
    if len(split.held_out) < fewest_cases(level):
        say(too_few(len(split.held_out), level, cases.path))

    draft, replies = start_round(space, skill), Replies(runner.cache.remember)
    runner.reserved = 2 * reserved_cases(len(split.held_out), budget)
    climb = search(draft.lineup, split.search, runner, replies, adapter)
    runner.reserved, search_runs = 0, runner.spent
    if not climb.fixes:
        raise CheckFailed(_why_nothing(skill, climb, search_runs))

    versions = {CONTROL: climb.start, "a1": climb.current}
    held_out = _enough_of(split.held_out, climb, level)[: runner.left // 2]
    if test_id(runner, versions, held_out) in {use.test for use in space.ledger.all(HeldOutUse)}:
        raise CheckFailed(
            f"The search found the edits of {skill} that it has tested before. Add cases to {cases.path}."
        )
    say(f"Testing {len(climb.fixes)} edits together on {len(held_out)} held-out cases")
    edits = stacked(climb.start, climb.fixes)[1]
    draft.lineup.add_stack(edits, "search")
    tested = run_held_out(runner, versions, held_out, config, share, cases.path)
    summary = Evaluated(
        round_id=draft.round_id,
        edits=_kept_edits(climb),
        results=tested.results,
        search_runs=search_runs,
        held_out_runs=runner.spent - search_runs,
        writer_tokens=replies.tokens,
    )
    _report(summary)
    found.waiting += filter(None, [tested.advice])
    if not (tested.use.passed or cases.is_committed):
        space.ledger.append([tested.use], f"Record a test of {skill}")
        copy = climb.current.write(runner.cache.folder / "unproven" / draft.round_id)
        raise CheckFailed(f"The edits may quote {cases.path}, which is not committed, so they stay out of git: {copy}")
    results = Results(round_id=draft.round_id, origin="held-out cases", readings=tested.readings)
    found.opened.append(open_round(space, draft, [results, summary, tested.use], alpha_share=share))


def _enough_of(held_out: list[Case], climb: Climb, level: float) -> list[Case]:
    """The cases to test on, fewer where the gain is large. The number is fixed before any of them is run."""
    needed = cases_needed(climb.trials.changes_since(climb.start), level)
    return held_out[: max(_ENOUGH_CASES, _OPTIMISM * needed)] if needed else held_out


def _kept_edits(climb: Climb) -> list[KeptEdit]:
    return [
        KeptEdit(
            location=fix.edit.location,
            action=fix.edit.action,
            content=fix.edit.content,
            origin=fix.origin,
            fixed=[name[:_LONGEST_ID] for name in fix.tally.fixed],
            broken=[name[:_LONGEST_ID] for name in fix.tally.broken],
            tried_on=len(fix.tally.gains),
        )
        for fix in climb.fixes
    ]


def _report(summary: Evaluated) -> None:
    for line in [*map(held_out_line, summary.results), runs_line(summary)]:
        say(line)


def _why_nothing(skill: str, climb: Climb, runs: int) -> str:
    trials = climb.trials
    if not trials.failing():
        return f"{skill} passes all {len(trials.latest)} search cases that were run. Add cases that it fails."
    has_feedback = any(trials.latest[case.id].feedback or case.expected for case in trials.failing())
    remedy = "Set optimizer.server to a stronger writer, or raise experiment.budget."
    if not has_feedback:
        remedy = "Give the cases `expected`, or have the command print `feedback` that says what was wrong."
    return (
        f"No edit of {skill} helped: {len(climb.attempts)} were tried on {len(trials.failing())} failing cases, "
        f"in {runs} case runs. {remedy}"
    )
