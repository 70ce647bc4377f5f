"""Put single edits together into the arms that are expected to beat everything else under test by the most."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from skillrl.search.kernel import Change
from skillrl.search.populations import Effects

_DRAWS = 256
_LOSS_WEIGHT = 0.1  # an arm loses for a few days on a part of the traffic; a gain stays, on all of it
# In standard errors of one result: about what the gate needs for a gain, and what it takes for harm.
_CLEAR_GAIN, _CLEAR_HARM = 2.5, 2.0
_MOST_EDITS = 160  # the most hopeful of a larger menu


class _Worlds:
    """Draws of how the platform may be: in each, the lift of every edit and arm, overall and by population."""

    def __init__(self, edits: Sequence[Change], arms: Sequence[Change], effects: Effects, seed: int) -> None:
        random, models = np.random.default_rng(seed), effects.models

        def overall_first(by_model: Sequence[np.ndarray]) -> np.ndarray:
            overall = np.tensordot(effects.shares, by_model, 1)
            return np.array([overall, *by_model[effects.of_populations]], dtype=np.float32)

        draws = overall_first([model.draw([*edits, *arms], _DRAWS, random) for model in models])
        self._edits, self.of_arms = draws[:, : len(edits)], draws[:, len(edits) :]
        self._pairs = overall_first([model.pair_effects(edits) for model in models])
        noise = np.array([model.noise for model in models])
        self._noise = np.array([np.linalg.norm(effects.shares * noise), *noise[effects.of_populations]], np.float32)

    def of_draw(self, draw: int) -> Callable[[np.ndarray], np.ndarray]:
        return lambda choices: self.lifts(choices, 1)[0, :, draw]

    def lifts(self, choices: np.ndarray, groups: int | None = None) -> np.ndarray:
        """By group of users, choice and draw. A choice is a row that marks its edits."""
        marks = choices.astype(np.float32)
        together = ((marks @ self._pairs[:groups]) * marks).sum(axis=2, keepdims=True) / 2
        return marks @ self._edits[:groups] + together

    def passes(self, lifts: np.ndarray) -> np.ndarray:
        """The chance that the gate lets each through. A tanh stands in for the normal curve."""
        bars = np.array([_CLEAR_GAIN] + [-_CLEAR_HARM] * (len(lifts) - 1), np.float32)
        return (0.5 + 0.5 * np.tanh(0.85 * (lifts / self._noise[:, None, None] - bars[:, None, None]))).prod(axis=0)


def combinations(
    edits: Sequence[Change], running: Sequence[Change], effects: Effects, seed: int
) -> Iterator[list[int]]:
    """The best arm to add, again and again: batch expected improvement, less the traffic that it is expected to lose.

    `running` are the arms under test, as changes to the same control.
    """
    kept = np.argsort(-np.add(*effects.predict(edits)), kind="stable")[:_MOST_EDITS]
    edits = [edits[index] for index in kept]
    worlds, clashes = _Worlds(edits, running, effects, seed), _clashes(edits)
    to_beat = (worlds.of_arms[0] * worlds.passes(worlds.of_arms)).max(axis=0, initial=0)

    def worth(choices: np.ndarray) -> np.ndarray:
        lifts = worlds.lifts(choices)
        gain = (lifts[0] - to_beat).clip(0) * worlds.passes(lifts)
        return (gain + _LOSS_WEIGHT * lifts[0].clip(max=0)).mean(axis=1)

    nothing = np.zeros(len(edits), dtype=bool)
    best_guess = _climb(nothing, clashes, lambda choices: worlds.lifts(choices, 1)[0].mean(axis=1))
    for draw in range(_DRAWS):
        # Where little beats the running arms, the worth is flat. One draw's own best is a start that does.
        hunch = _climb(nothing, clashes, worlds.of_draw(draw))
        found = np.stack([_climb(start, clashes, worth) for start in (best_guess, hunch)])
        choice = found[worth(found).argmax()]
        yield sorted(kept[choice].tolist())
        lifts = worlds.lifts(choice[None])
        to_beat = np.maximum(to_beat, (lifts[0] * worlds.passes(lifts))[0])


def _clashes(edits: Sequence[Change]) -> np.ndarray:
    moved = [edit.moved().keys() for edit in edits]
    return np.array([[not one.isdisjoint(other) for other in moved] for one in moved])


def _climb(choice: np.ndarray, clashes: np.ndarray, worth: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Add, swap or drop one edit at a time, while that helps."""
    value = worth(choice[None])[0]
    while True:
        near = (choice & ~clashes) | np.diag(~choice)
        values = worth(near)
        if values.max() <= value + 1e-6 * abs(value):
            return choice
        choice, value = near[values.argmax()], values.max()
