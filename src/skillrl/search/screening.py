"""Of many sampled edits, choose those that are most worth an arm."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from skillrl.search.kernel import Change
from skillrl.search.populations import Effects

# In standard deviations.
_OPTIMISM = 2.5
_SURE_LOSS = 2.0


def _directions(change: Change) -> list[tuple[str, bool]]:
    return [(name, value > change.control[name]) for name, value in change.moved().items()]


def screen(changes: Sequence[Change], effects: Effects, running: Sequence[Change]) -> Iterator[int]:
    """Highest plausible lift first, but each way of moving a parameter once before any twice.

    `running` are the arms under test. Sure losers are left out.
    """
    waiting = list(range(len(changes)))
    used = Counter(direction for change in running if len(change.moved()) == 1 for direction in _directions(change))
    while waiting:
        mean, doubt = effects.predict([changes[index] for index in waiting])
        hope = mean + _OPTIMISM * doubt
        worthwhile = np.flatnonzero(mean + _SURE_LOSS * doubt >= 0)
        if not len(worthwhile):
            return
        repeats = [max((used[way] for way in _directions(changes[index])), default=0) for index in waiting]
        chosen = waiting.pop(max(worthwhile, key=lambda n: (hope[n] > 0, -repeats[n], round(hope[n], 12))))
        effects.expect_results([changes[chosen]])
        used.update(_directions(changes[chosen]))
        yield chosen
