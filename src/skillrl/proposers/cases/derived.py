"""The policy's prompt for failing cases, and the lines derived from them that a new adapter imitates."""

import random
from collections.abc import Sequence

from skillrl.proposers.cases.words import content_words, one_line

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
