"""Lines that are taken from a problem's messages, with no model."""

import random
from collections import Counter

from skillrl.proposers.cases.derived import some_span
from skillrl.proposers.cases.words import content_words


def spans(problem, seed):
    chance = random.Random(seed)
    return [some_span(problem.inputs, chance) for _ in range(8)]


def first_words(problem, _):
    return [", ".join(content_words(" ".join(problem.inputs))[:8])]


def commonest_words(problem, _):
    counts = Counter(word for text in problem.inputs for word in content_words(text))
    return [" ".join(word for word, _ in counts.most_common(4))]


HEURISTICS = {
    "A random span of a message": spans,
    "The messages' first 8 content words": first_words,
    "Their 4 commonest content words": commonest_words,
}
