"""The policy's prompt for failing cases, and what a new adapter imitates and practises at no cost in runs."""

import random
from collections.abc import Sequence

import numpy as np

from skillrl.cases import Case
from skillrl.proposers.cases.words import content_words, one_line
from skillrl.search.cases.similarity import Similarity

SHOWN_INPUTS = 4


def line_prompt(inputs: Sequence[str], answer: str) -> str:
    listed = "\n".join(f"- {one_line(text, 160)}" for text in inputs[:SHOWN_INPUTS])
    answer = one_line(answer, 400)
    return f"An assistant got these wrong:\n{listed}\nRight answer: {answer}\nWrite one line for its instructions."


def some_span(inputs: Sequence[str], chance: random.Random) -> str:
    words, length = chance.choice(inputs).split(), chance.randint(2, 6)
    start = chance.randint(0, max(0, len(words) - length))
    return " ".join(words[start : start + length])


def some_words(inputs: Sequence[str], chance: random.Random) -> str:
    words = content_words(" ".join(inputs))
    return ", ".join(sorted(chance.sample(words, min(len(words), chance.randint(2, 6))), key=words.index))


def derived_lines(inputs: Sequence[str], chance: random.Random) -> list[str]:
    """Lines that say which inputs are meant, for the place in a skill that names their answer."""
    shown = [one_line(text, 160) for text in inputs[:SHOWN_INPUTS]]
    return [line for _ in range(4) for line in (some_span(shown, chance), some_words(shown, chance)) if line]


def contrast(similarity: Similarity, cases: Sequence[Case], answer: str, lines: Sequence[str]) -> np.ndarray:
    """How much nearer each line is to the inputs with this answer than to the others. An empty line has 0."""
    cosines = similarity.between(lines, [case.input for case in cases])
    is_own = np.array([case.expected == answer for case in cases])
    return np.where([bool(line) for line in lines], cosines[:, is_own].mean(1) - cosines[:, ~is_own].mean(1), 0)
