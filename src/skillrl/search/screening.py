"""Of many sampled edits, choose those that are most worth an arm, alone or several at once."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from skillrl.search.effects import EffectModel
from skillrl.search.kernel import Change

# In standard deviations.
_OPTIMISM = 1.0
_SURE_LOSS = 2.0
_COMBINED_CAUTION = 0.5
# What a population's likely loss takes off a combination's worth, since the gate would block it.
_HARM_WEIGHT = 2.0


def _moved(change: Change) -> dict[str, float]:
    return {name: value for name, value in change.arm.items() if value != change.control.get(name)}


def _directions(change: Change) -> list[tuple[str, bool]]:
    return [(name, value > change.control[name]) for name, value in _moved(change).items()]


def screen(changes: Sequence[Change], effects: EffectModel, running: Sequence[Change]) -> Iterator[int]:
    """Highest plausible lift first, but each way of moving a parameter once before any twice.

    `running` are single edits under test. Sure losers are left out.
    """
    waiting = list(range(len(changes)))
    used = Counter(direction for change in running for direction in _directions(change))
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


def combine(
    changes: Sequence[Change], effects: EffectModel, populations: Sequence[EffectModel], optimism: float
) -> list[int]:
    """Changes to different parameters, added one by one while the whole looks better and stays unlikely to lose.

    Together they gain more in one round than any does alone, and stand clear of noise that would hide each.
    """
    moves = {index: moved for index, change in enumerate(changes) if (moved := _moved(change))}
    chosen: list[int] = []
    taken: dict[str, float] = {}
    worth = -np.inf
    while free := [index for index, moved in moves.items() if taken.keys().isdisjoint(moved)]:
        control = changes[free[0]].control
        larger = [Change(control, {**control, **taken, **moves[index]}) for index in free]
        mean, doubt = effects.predict(larger)
        hope = np.where(mean > _COMBINED_CAUTION * doubt, mean + optimism * doubt, -np.inf)
        for mean, doubt in (population.predict(larger) for population in populations):
            hope -= _HARM_WEIGHT * (_COMBINED_CAUTION * doubt - mean).clip(0)
        if hope.max() <= worth:
            break
        worth = hope.max()
        chosen.append(free[hope.argmax()])
        taken |= moves[chosen[-1]]
    return chosen
