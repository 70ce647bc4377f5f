"""Draw the users of one arm around the market's averages."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from skillrl.experiments.simulator.market import DEFAULTS, POPULATIONS, SHARES, Market

METRICS = ("aud", "pes")
# The log-normal spread of each metric: of a user's habit, and of one day around it.
_HABIT = np.array([0.7, 0.8])
_DAILY = np.array([0.5, 0.9])


def _noise(random: np.random.Generator, spread: float, shape: tuple[int, ...]) -> np.ndarray:
    """Heavy-tailed, with a mean of exactly 1."""
    return np.exp(spread * random.standard_normal(shape, dtype=np.float32) - np.float32(spread**2 / 2))


def draw_users(
    market: Market, setting: Mapping[str, float], day: int, users: int, random: np.random.Generator
) -> pl.DataFrame:
    """One row per user, with the pre-period, an hourly first day, and the totals at 1 and 7 days."""
    expected, before = market.expect(setting, day), market.expect(DEFAULTS, day - 7)
    population = np.repeat(np.arange(len(SHARES)), random.multinomial(users, SHARES / SHARES.sum()))
    habit = _noise(random, float(_HABIT[0]), (users,))
    columns: dict[str, object] = {
        "population": pl.Series(POPULATIONS).gather(population),
        "u.activity": np.log(habit) + random.normal(0, 0.5, users),
    }
    for index, metric in enumerate(METRICS):
        level = habit if index == 0 else habit * _noise(random, float(_HABIT[index]), (users,))
        earlier, days = (
            period.daily[index][:, population] * level * _noise(random, float(_DAILY[index]), (7, users))
            for period in (before, expected)
        )
        hours = expected.hourly_share[index].astype(np.float32)[:, population]
        hours *= random.random(hours.shape, dtype=np.float32) ** 2 + 1e-6
        hours *= days[0] / np.maximum(hours.sum(axis=0), 1e-12)
        columns |= {f"{metric}@pre": earlier.sum(axis=0), f"{metric}@1d": days[0], f"{metric}@7d": days.sum(axis=0)}
        columns |= {f"{metric}@h{hour}": values for hour, values in enumerate(hours)}
    return pl.DataFrame(columns)
