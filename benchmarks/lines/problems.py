"""Problems for a writer: failing messages of one team, and the true gain of a line under that team."""

import random
from dataclasses import dataclass
from functools import cache

import numpy as np
from evals.agents import sections
from evals.tasks import make_task

from skillrl.cases import Case
from skillrl.document.cost import token_cost, tokenize
from skillrl.proposers.cases.derived import SHOWN_INPUTS, line_prompt
from skillrl.search.cases.similarity import Similarity

TASKS = {"banking77": "bank", "hwu64": "noisy"}  # only their test cases are used, and those have true labels
SEARCH_CASES = 200  # the other 400 measure the gain
SIMILARITY = Similarity(None)


class Router:
    """Sends a message to the section with the nearest embedding."""

    def __init__(self, data, seed):
        task = make_task(TASKS[data], seed)
        self.skill = task.skill
        self.texts = {team: "\n".join([team, *lines]) for team, lines in sections(task.skill).items()}
        self.teams, cases = list(self.texts), [Case(**case) for case in task.test]
        self.cases, self.inputs = cases[:SEARCH_CASES], [case.input for case in cases[SEARCH_CASES:]]
        self.labels = np.array([self.teams.index(case.expected) for case in cases[SEARCH_CASES:]])
        self.cosines = SIMILARITY.between(list(self.texts.values()), self.inputs)
        answers = SIMILARITY.between(list(self.texts.values()), [case.input for case in self.cases]).argmax(axis=0)
        self.failing = [case for case, n in zip(self.cases, answers, strict=True) if self.teams[n] != case.expected]

    def changes(self, team, line):
        """What a line does to each message's score, in points."""
        cosines = self.cosines.copy()
        cosines[self.teams.index(team)] = SIMILARITY.between([f"{self.texts[team]}\n{line}"], self.inputs)[0]
        before, after = (100.0 * (table.argmax(axis=0) == self.labels) for table in (self.cosines, cosines))
        return after - before

    def costs(self, team, line):
        """The token cost and the semantic cost of adding a line to the team's section."""
        old, new = self.texts[team], f"{self.texts[team]}\n{line}"
        return token_cost(tokenize(old.encode()), tokenize(new.encode())), 1 - SIMILARITY.between([old], [new]).item()


@dataclass(frozen=True)
class Problem:
    router: Router
    failing: list[Case]

    @property
    def inputs(self):
        return [case.input[:160] for case in self.failing]

    @property
    def prompt(self):
        return line_prompt(self.inputs, self.team)

    @property
    def team(self):
        return self.failing[0].expected

    def gain(self, line):
        """In points of accuracy."""
        return float(self.router.changes(self.team, line).mean()) if line else 0.0


router_of = cache(Router)
TRAINING_SKILLS, TUNING_SKILLS, SCORING_SKILLS = range(200, 208), range(300, 308), range(400, 424)


def problems(data, skill_seeds, count, seed):
    """The skills take turns. Each problem is one failing message, and the nearest others of its team."""
    draw, found = random.Random(f"{data}-{seed}"), []
    for number in range(count):
        router = router_of(data, skill_seeds[number % len(skill_seeds)])
        first = draw.choice(router.failing)
        kin = [case for case in router.failing if case.expected == first.expected]
        found.append(Problem(router, SIMILARITY.nearest(first.input, kin, SHOWN_INPUTS)))
    return found
