"""Set up the search with this config's proposers, and report on it as it goes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from skillrl.cases import Case
from skillrl.document.actions import Edit
from skillrl.document.skill import Skill
from skillrl.experiments.eval.runner import Runner
from skillrl.proposers.base import Proposer
from skillrl.proposers.cases.proposers import Replies, TemplateProposer, case_proposers
from skillrl.proposers.cases.templates import Templates
from skillrl.proposers.cases.words import one_line
from skillrl.proposers.lineup import Lineup
from skillrl.search.cases.climb import Climb, Source
from skillrl.search.cases.feedback import Attempt, Feedback
from skillrl.search.cases.similarity import Similarity
from skillrl.search.cases.trials import Trials
from skillrl.terminal import say

if TYPE_CHECKING:
    from skillrl.proposers.cases.learner import EvalAdapter

_OFFERS = 3


def search(
    lineup: Lineup, cases: Sequence[Case], runner: Runner, replies: Replies, adapter: EvalAdapter | None = None
) -> Climb:
    """The finished search from the lineup's control. Given an adapter, the policy writes and learns."""
    config, reasons = lineup.config, set[str]()
    similarity = Similarity(config.cost.embedder)
    cases = cases[: runner.budget]
    learner = adapter.learner(cases, similarity) if adapter else None

    def source(proposer: Proposer) -> Source:
        def offers(skill: Skill, feedback: Feedback) -> Iterable[Edit]:
            asked = replace(lineup, control=skill, feedback=feedback)
            return (offer for offer in proposer.offers(asked, _OFFERS) if isinstance(offer, Edit))

        return offers

    def observe(skill: Skill, feedback: Feedback, origin: str, attempt: Attempt, reward: float | None) -> None:
        if learner and reward is not None:
            learner.observe(skill, feedback, attempt.edit, reward)
        if (reward or 0) > 0 or (reward is None and attempt.outcome not in reasons):
            reasons.add(attempt.outcome)
            say(f"{one_line(str(attempt.edit), 140)} [{origin}] {attempt.outcome}")

    proposers = case_proposers(config, cases, similarity, replies, learner)
    sources = {name: source(proposer) for name, proposer in proposers.items()}
    climb = Climb(lineup.control, Trials(runner, cases), sources, similarity, config.safety, observe)
    climb.run(source(TemplateProposer(Templates.typical_examples, cases, similarity)))
    if learner:
        learner.learn()
    return climb
