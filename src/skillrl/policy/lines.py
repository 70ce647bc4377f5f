"""The policy as a writer of one free line."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from skillrl.config.learning import Drpo
from skillrl.document.actions import Edit
from skillrl.document.model import TOP
from skillrl.policy.advantage import advantages
from skillrl.policy.drpo import Group, free_rollouts, imitate, update
from skillrl.policy.grammar import Node
from skillrl.policy.menu import Option
from skillrl.policy.model import Policy
from skillrl.policy.sampling import Sampler
from skillrl.policy.warm_start import learning_rate_at
from skillrl.store.events import Rollout
from skillrl.terminal import steps

# The entropy weight suits a grammar's few choices. Over a whole vocabulary, all of it turns the lines to noise.
_ENTROPY_SHARE = 0.1
_LONGEST_LINE = 24  # tokens
_PRACTICE_RATE = 6e-4  # it falls to zero


@dataclass(frozen=True)
class Line:
    text: str
    rollout: Rollout


@dataclass(frozen=True)
class Example:
    prompt: str
    lines: Sequence[str]


@dataclass(frozen=True)
class Exercise:
    prompt: str
    rewards: Callable[[list[str]], np.ndarray]


class _LineSampler(Sampler):
    def is_whole(self, text: list[int]) -> bool:
        return len(text) > _LONGEST_LINE or super().is_whole(text)


def draw_lines(policy: Policy, prompt: str, count: int, temperature: float, seed: int) -> list[Line]:
    """A line that runs past the limit has no text."""
    anything = Node(option=Option("", Edit(TOP, "append"), "prose", open_ended=True), unsampled=count)
    samples = _LineSampler(policy, policy.chat(prompt), anything, temperature, seed).draw(count)
    return [Line("" if len(s.rollout.tokens) > _LONGEST_LINE else s.edit.content, s.rollout) for s in samples]


def given_line(policy: Policy, text: str) -> Line:
    """Another writer's line, as if the policy had drawn it."""
    return Line(text, free_rollouts(policy, [f"{text}\n"])[0])


def warm_start_lines(policy: Policy, examples: Sequence[Example]) -> None:
    """One supervised step on each example. With no such start, DRPO settles on lines that change nothing."""
    for step in steps(len(examples), "Warm-starting the adapter, once"):
        settings = Drpo(steps=1, learning_rate=learning_rate_at(step, len(examples)))
        imitate(policy, policy.chat(examples[step].prompt), [f"{line}\n" for line in examples[step].lines], settings)


def practise(policy: Policy, exercises: Sequence[Exercise], rollouts: int, seed: int) -> None:
    """One DRPO update on each exercise. Its rewards have no control, so only the group's term counts."""
    for step in steps(len(exercises), "Practising on the cases, once"):
        exercise = exercises[step]
        settings = Drpo(steps=1, alpha=1, learning_rate=_PRACTICE_RATE * (1 - step / len(exercises)))
        lines = draw_lines(policy, exercise.prompt, rollouts, 1.0, seed * len(exercises) + step)
        rewards = exercise.rewards([line.text for line in lines])
        values = advantages(rewards, 0.0, np.zeros(len(lines)), 0.0, settings).total.tolist()
        reinforce(policy, exercise.prompt, 1.0, lines, values, settings)


def reinforce(
    policy: Policy, prompt: str, temperature: float, lines: Sequence[Line], values: Sequence[float], settings: Drpo
) -> None:
    """One DRPO update, on lines that were drawn since the last one. `values` are their advantages."""
    group = Group(policy.chat(prompt), temperature, [line.rollout for line in lines], values, on_policy=True)
    update(policy, group, settings.model_copy(update={"entropy_weight": _ENTROPY_SHARE * settings.entropy_weight}))
