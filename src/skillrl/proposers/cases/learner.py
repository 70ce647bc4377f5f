"""The policy as the writer of an eval. Every edit that the search scores trains it."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, field
from functools import partial
from itertools import cycle, islice

import numpy as np

from skillrl.cases import Case
from skillrl.config.file import Config
from skillrl.document.actions import Edit
from skillrl.document.cost import cost_of_change
from skillrl.document.skill import Skill
from skillrl.experiments.eval.cache import Cache
from skillrl.policy.advantage import advantages
from skillrl.policy.lines import Example, Exercise, Line, draw_lines, given_line, practise, reinforce, warm_start_lines
from skillrl.policy.model import Build, Policy, load_policy
from skillrl.proposers.cases.derived import SHOWN_INPUTS, contrast, derived_lines, line_prompt
from skillrl.proposers.cases.placement import Places
from skillrl.proposers.cases.templates import placed
from skillrl.proposers.cases.words import grounded, stems
from skillrl.proposers.lineup import Lineup
from skillrl.search.cases.feedback import Feedback, Shown, points
from skillrl.search.cases.similarity import Similarity
from skillrl.store.events import Origin


class EvalAdapter:
    """The one adapter of a repository's evals. It has seen case text, so it is kept in their cache."""

    def __init__(self, config: Config, cache: Cache) -> None:
        self._config, self._build, self._cache = config, Build.of(config.optimizer), cache
        self._key = repr(astuple(self._build)[:3])  # the model, the rank and the kind
        self.policy: Policy | None = None

    def learner(self, cases: Sequence[Case], similarity: Similarity) -> Learner:
        """The proposer for one skill's search."""
        return Learner(self, self._config, cases, similarity)

    def load(self) -> tuple[Policy, bool]:
        """The policy, and whether it has yet to get its first weights."""
        if self.policy:
            return self.policy, False
        self.policy = load_policy(self._build)
        if files := self._cache.adapter(self._key):
            self.policy.load_adapter(files)
        return self.policy, not files

    def save(self) -> None:
        """Only a finished pass saves. A killed one starts from the same weights, and so draws the same lines."""
        if self.policy:
            self._cache.save_adapter(self._key, self.policy.adapter_files())


@dataclass
class _Group:
    """The lines that were scored on one prompt."""

    prompt: str
    drawn: dict[Edit, Line] = field(default_factory=dict)
    scored: list[tuple[Line, float, float]] = field(default_factory=list)  # each with its reward and its edit cost


@dataclass
class Learner:
    adapter: EvalAdapter
    config: Config
    cases: Sequence[Case]
    similarity: Similarity
    origin: Origin = "policy"
    _group: _Group | None = None
    _draws: int = 0

    def offers(self, lineup: Lineup, count: int) -> Iterator[Edit]:
        if not lineup.feedback:
            return
        places, settings = self._places(lineup.control), self.config.optimizer
        policy, group = self._open(places, lineup.feedback)
        self._draws += 1
        lines = draw_lines(policy, group.prompt, settings.rollouts, settings.temperature, settings.seed + self._draws)
        for line in sorted(lines, key=_mean_log_probability, reverse=True):
            if text := _supported(line.text, group.prompt):
                edit = next(placed(places, lineup.feedback.failing[0], [text]))
                group.drawn[lineup.control.canonical(edit)] = line
                yield edit

    def observe(self, skill: Skill, feedback: Feedback, edit: Edit, earnings: float) -> None:
        """Note what an edit earned, in cases, whoever wrote it."""
        if not (text := edit.content.strip().partition("\n")[0].removeprefix("- ")):
            return
        policy, group = self._open(self._places(skill), feedback)
        edited = skill.edited(edit)
        changes = [(skill.document(name), edited.document(name)) for name in edited.changed_from(skill)]
        cost = sum(part.cost for old, new in changes for part in cost_of_change(old, new, self.config.cost))
        group.scored.append((group.drawn.get(edit) or given_line(policy, text), earnings, cost))

    def learn(self) -> None:
        """Update on the lines that were scored since the last update."""
        group, self._group = self._group, None
        if not group or not group.scored:
            return
        lines, earnings, costs = zip(*group.scored, strict=True)
        # The control has 1, so that Eq. 14 can divide by it. A score is known to within one case.
        case, settings = 1 / len(self.cases), self.config.drpo
        values = advantages(1 + case * np.array(earnings), 1.0, np.array(costs), case, settings).total.tolist()
        reinforce(self.adapter.load()[0], group.prompt, self.config.optimizer.temperature, lines, values, settings)

    def _places(self, skill: Skill) -> Places:
        return Places(skill, self.config.safety, self.similarity)

    def _open(self, places: Places, feedback: Feedback) -> tuple[Policy, _Group]:
        """The group for this feedback. The one before it is learned from first."""
        policy, is_new = self.adapter.load()
        if is_new:
            self._start(policy, places, feedback)
        prompt = line_prompt([shown.case.input for shown in feedback.failing], _lesson(places, feedback.failing[0]))
        if not self._group or self._group.prompt != prompt:
            self.learn()
            self._group = _Group(prompt)
        return policy, self._group

    def _start(self, policy: Policy, places: Places, feedback: Feedback) -> None:
        """Train a new adapter on the cases: on their inputs where answers have a home, and else on their lessons."""
        settings, chance = self.config.optimizer, random.Random(self.config.optimizer.seed)
        labelled = [case for case in self.cases if places.home(case.expected)]
        examples, exercises = [], []
        if len({case.expected for case in labelled}) > 1:
            for case in chance.choices(labelled, k=max(settings.warm_start_steps, settings.practice_steps)):
                kin = (other for other in labelled if other.expected == case.expected)
                inputs = [other.input for other in self.similarity.nearest(case.input, kin, SHOWN_INPUTS)]
                prompt = line_prompt(inputs, case.expected)
                examples.append(Example(prompt, derived_lines(inputs, chance) or [case.expected]))
                exercises.append(Exercise(prompt, partial(contrast, self.similarity, labelled, case.expected)))
        else:
            lessons = {shown.case.input: _lesson(places, shown) for shown in feedback.failing}
            examples = [Example(line_prompt([text], lesson), [lesson]) for text, lesson in lessons.items() if lesson]
        policy.reset_adapter(settings.seed)
        warm_start_lines(policy, list(islice(cycle(examples), settings.warm_start_steps)))
        if exercises:
            practise(policy, exercises[: settings.practice_steps], settings.rollouts, settings.seed)


def _lesson(places: Places, shown: Shown) -> str:
    return places.answer_to(shown) or " ".join(points(shown))


def _mean_log_probability(line: Line) -> float:
    return float(np.mean([choice.log_probability for choice in line.rollout.choices]))


def _supported(line: str, prompt: str) -> str:
    """The line if most of its words are the cases' own, and else nothing."""
    own = stems(line)
    return grounded(line, prompt) if 2 * len(own & stems(prompt)) > len(own) else ""
