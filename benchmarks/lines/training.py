"""The policy as a writer of one free line: supervised steps, then DRPO, on Banking77's skills."""

import random

import numpy as np

from lines.problems import TRAINING_SKILLS, problems
from skillrl.config.documents import Cost
from skillrl.config.learning import Drpo, Optimizer
from skillrl.document.cost import edit_cost
from skillrl.policy.advantage import advantages
from skillrl.policy.lines import Example, draw_lines, reinforce, warm_start_lines
from skillrl.policy.model import SMALL_MODEL, Build, Policy
from skillrl.proposers.cases.derived import derived_lines

WARM_STEPS, DRPO_STEPS = 40, 220
LEARNING_RATE = 6e-4  # it falls to zero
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
    for step, problem in enumerate(problems("banking77", TRAINING_SKILLS, DRPO_STEPS, seed)):
        settings = Drpo(steps=1, learning_rate=LEARNING_RATE * (1 - step / DRPO_STEPS))
        lines = draw(policy, problem, seed * 1_000_003 + step)
        gains = np.array([problem.gain(line.text) for line in lines])
        costs = np.array([edit_cost(1, *problem.router.costs(problem.team, x.text), Cost().eta) for x in lines])
        values = advantages(gains, 0.0, costs, 0.0, settings).total.tolist()
        reinforce(policy, problem.prompt, 1.0, lines, values, settings)
