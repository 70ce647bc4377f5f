"""What earlier arms of a skill showed, in the forms that guide the next round."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from skillrl.document.actions import Edit
from skillrl.document.parse import parse
from skillrl.loop.arms import Lineup
from skillrl.loop.history import history_trials
from skillrl.loop.rounds import first_round, headings, is_mature, outcomes_of, rounds_of, state_of, texts_of
from skillrl.loop.score import Scorer
from skillrl.results.lift import Estimate, compare
from skillrl.results.readings import CONTROL, EVERYONE, Outcomes
from skillrl.results.scores import sample_ratio_problem
from skillrl.search import meaning
from skillrl.search.effects import EffectModel, Observation
from skillrl.search.kernel import Change, Kernel, Setting
from skillrl.store.events import History, Results, Round

_ROUNDS_REMEMBERED = 60
_LESSONS = 8
_POPULATIONS = 8
_SEVERAL = ("combined", "check")  # the origins of arms that are not single edits
_PROMISING = 0.2  # a p-value


@dataclass
class Experience:
    lineup: Lineup

    def __post_init__(self) -> None:
        self._space, self._skill = self.lineup.space, self.lineup.control.name
        self._scorer = Scorer(self._space)
        recent = rounds_of(self._space, self._skill, latest=_ROUNDS_REMEMBERED)
        self._rounds = [round for round in recent if state_of(self._space, round) != "abandoned"]
        self._space.ledger.preload(Results, [round.round_id for round in self._rounds])

    def _long_term(self, round: Round) -> dict[str, Estimate]:
        scores = self._scorer.of_round(round)
        counted = (score for score in scores.arms if score.source == "observed" or self._scorer.trusted)
        return {s.arm: s.estimate for s in counted if s.estimate and not scores.sample_ratio_problem}

    @cached_property
    def lessons(self) -> dict[str, float]:
        """The strongest effects of single edits."""
        lifts = {
            round.describe(arm): estimate.lift
            for round in self._rounds
            for arm, estimate in self._long_term(round).items()
            if estimate.lift is not None and round.arm(arm).origin not in _SEVERAL
        }
        return {edit: lifts[edit] for edit in sorted(lifts, key=lambda edit: -abs(lifts[edit]))[:_LESSONS]}

    @cached_property
    def spent(self) -> set[Edit]:
        """Not worth another arm now: still running, or a wording that was tried and showed no promise."""
        spent = set()
        for round in self._rounds:
            running, estimates = state_of(self._space, round) in ("open", "early"), self._long_term(round)
            for arm in round.arms:
                promising = arm.arm in estimates and estimates[arm.arm].p_above(0) < _PROMISING
                if running or not (arm.parameters != round.parameters or promising):
                    spent.add(arm.edit)
                else:
                    spent.discard(arm.edit)
        return spent

    def changes(self, edits: Sequence[Edit], settings: Sequence[Setting | None]) -> list[Change]:
        """Edits of the control, as the effect model sees them."""
        lineup = self.lineup
        texts: Sequence = [None] * len(edits)
        if lineup.wording_matters:
            texts = list(meaning.meanings([(lineup.control, edit) for edit in edits], self._space.config.cost.embedder))
        return [
            Change(lineup.parameters, setting or lineup.parameters, None if setting else text)
            for setting, text in zip(settings, texts, strict=True)
        ]

    @cached_property
    def running(self) -> list[Change]:
        """Single edits whose long-term results are still to come."""
        rounds = (round for round in self._rounds if state_of(self._space, round) in ("open", "early"))
        return [Change(r.parameters, arm.parameters) for r in rounds for arm in r.arms if arm.origin not in _SEVERAL]

    @cached_property
    def effects(self) -> EffectModel:
        return self._model(EVERYONE)

    @cached_property
    def effects_on_populations(self) -> list[EffectModel]:
        names = Counter(population for population, _ in self._observations if population != EVERYONE)
        return [self._model(name) for name, _ in names.most_common(_POPULATIONS)]

    def _model(self, population: str) -> EffectModel:
        kernel = Kernel(self._space.config.parameters, self._origin, meaning.SIZE * self.lineup.wording_matters)
        return EffectModel(kernel, [seen for name, seen in self._observations if name == population])

    @cached_property
    def _origin(self) -> Setting:
        return (first_round(self._space, self._skill) or self.lineup).parameters

    @cached_property
    def _observations(self) -> list[tuple[str, Observation]]:
        space, today = self._space, len(headings(self._space, self._skill))
        past = space.remember(("past", self._skill), space.ledger.count(History), lambda: list(self._past()))
        observations = [(name, replace(seen, age=seen.age + today)) for name, seen in past]
        for age, round in zip(range(len(self._rounds), 0, -1), self._rounds, strict=True):
            results = space.ledger.count(Results, round.round_id)
            own = space.remember(("observed", round.round_id), results, partial(self._of_round, round))
            observations += [(name, replace(seen, age=age)) for name, seen in own]
        return observations

    def _of_round(self, round: Round) -> list[tuple[str, Observation]]:
        space, outcomes = self._space, outcomes_of(self._space, round)
        if sample_ratio_problem(outcomes, space.config.experiment.control_share, len(round.arms)):
            return []
        texts: Sequence = [None] * len(round.arms)
        if self.lineup.wording_matters:
            control = parse(texts_of(space, round, [CONTROL])[0], round.skill)
            texts = list(meaning.meanings([(control, arm.edit) for arm in round.arms], space.config.cost.embedder))
        observations: list[tuple[str, Observation]] = []
        for arm, text in zip(round.arms, texts, strict=True):
            change = Change(round.parameters, arm.parameters, None if arm.origin in _SEVERAL else text)
            observations += self._observed(change, outcomes, arm.arm, round.round_id, 0)
            if not is_mature(space, round):
                observations.append((EVERYONE, Observation(change, None)))
        return observations

    def _past(self) -> Iterator[tuple[str, Observation]]:
        """A history table has changes but no levels; they are taken as changes to the skill's first setting."""
        origin, trials = self._origin, history_trials(self._space)[-_ROUNDS_REMEMBERED:]
        for age, trial in zip(range(len(trials), 0, -1), trials, strict=True):
            outcomes = Outcomes([trial.readings])
            for arm, delta in trial.deltas.items():
                if delta and delta.keys() <= origin.keys():
                    change = Change(origin, {name: value + delta.get(name, 0) for name, value in origin.items()})
                    yield from self._observed(change, outcomes, arm, trial.name, age)

    def _observed(
        self, change: Change, outcomes: Outcomes, arm: str, experiment: str, age: int
    ) -> Iterator[tuple[str, Observation]]:
        """Short-term results go in as they are. The predictor's lifts would only repeat them, with its own errors."""
        reward = self._space.config.reward
        groups = [(reward.short, EVERYONE), *((reward.long, name) for name in [EVERYONE, *outcomes.populations])]
        for horizon, population in dict.fromkeys(groups):
            estimate = compare(outcomes, arm, horizon, reward.weights(outcomes.metrics), population)
            if estimate and estimate.lift is not None:
                error, shared = abs(estimate.lift), 0.0
                if estimate.lift_error is not None:
                    error, shared = estimate.lift_error, estimate.control_variance**0.5 / abs(estimate.control)
                yield (
                    population,
                    Observation(change, estimate.lift, error, age, horizon != reward.long, experiment, shared),
                )
