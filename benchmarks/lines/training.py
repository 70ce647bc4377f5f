"""The policy as a writer of one free line: supervised steps, then DRPO, on Banking77's skills."""

import random
from functools import partial

import numpy as np

from lines.problems import SIMILARITY, TRAINING_SKILLS, problems
from skillrl.config.documents import Cost
from skillrl.config.learning import Drpo, Optimizer
from skillrl.document.cost import edit_cost
from skillrl.policy.advantage import advantages
from skillrl.policy.lines import Example, Exercise, draw_lines, practise, reinforce, warm_start_lines
from skillrl.policy.model import SMALL_MODEL, Build, Policy
from skillrl.proposers.cases.derived import contrast, derived_lines

WARM_STEPS, PRACTICE_STEPS, SCORED_STEPS = 40, Optimizer().practice_steps, 20
ROLLOUTS = Optimizer().rollouts


def draw(policy, problem, seed):
    return draw_lines(policy, problem.prompt, ROLLOUTS, 1.0, seed)


def warm_policy(seed):
    policy, chance = Policy(Build(SMALL_MODEL)), random.Random(seed + 1000)
    policy.reset_adapter(seed)
    shown = problems("banking77", TRAINING_SKILLS, WARM_STEPS, seed + 1000)
    warm_start_lines(policy, [Example(problem.prompt, derived_lines(problem.inputs, chance)) for problem in shown])
    return policy


def train(policy, seed):
    """As on a user's eval: practice, which costs no runs, and then updates from the lines' true gains."""
    shown, settings = problems("banking77", TRAINING_SKILLS, PRACTICE_STEPS + SCORED_STEPS, seed), Drpo(steps=1)
    exercises = [Exercise(p.prompt, partial(contrast, SIMILARITY, p.router.cases, p.team)) for p in shown]
    practise(policy, exercises[:PRACTICE_STEPS], ROLLOUTS, seed)
    for step, problem in enumerate(shown[PRACTICE_STEPS:]):
        lines = draw(policy, problem, seed * 1_000_003 + step)
        gains = np.array([problem.gain(line.text) for line in lines])
        costs = np.array([edit_cost(1, *problem.router.costs(problem.team, x.text), Cost().eta) for x in lines])
        values = advantages(gains, 0.0, costs, 0.0, settings).total.tolist()
        reinforce(policy, problem.prompt, 1.0, lines, values, settings)
