"""Of many sampled edits, offer first those that are most worth an arm."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np

from skillrl.policy.sampling import Sample
from skillrl.store.events import changes

Setting = Mapping[str, float]
_OPTIMISM = 1.0  # in standard deviations
_SURE_LOSS = 2.0


class Effects(Protocol):
    def predict(self, control: Setting, arms: Sequence[Setting]) -> tuple[np.ndarray, np.ndarray]: ...

    def expect_result(self, control: Setting, arm: Setting) -> None: ...


def screen(samples: Sequence[Sample], control: dict[str, float], effects: Effects) -> Iterator[Sample]:
    """Highest plausible lift first, and each parameter once before any twice. Sure losers are left out."""
    waiting = [(sample, dict(sample.setting)) for sample in samples if sample.setting]
    used: Counter[str] = Counter()
    while waiting:
        mean, doubt = effects.predict(control, [setting for _, setting in waiting])
        hope = mean + _OPTIMISM * doubt
        worthwhile = np.flatnonzero(mean + _SURE_LOSS * doubt > 0)
        if not len(worthwhile):
            break
        repeats = [max((used[name] for name in changes(control, setting)), default=0) for _, setting in waiting]
        sample, setting = waiting.pop(max(worthwhile, key=lambda n: (hope[n] > 0, -repeats[n], round(hope[n], 12))))
        effects.expect_result(control, setting)
        used.update(list(changes(control, setting)))
        yield sample
    yield from (sample for sample in samples if not sample.setting)
