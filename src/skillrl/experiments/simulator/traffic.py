"""Draw the users of one arm around the market's averages."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from skillrl.experiments.simulator.market import DAYS, DEFAULTS, POPULATIONS, SHARES, Market

METRICS = ("aud", "pes")
# The log-normal spread of each metric: of a user's habit, and of one day around it.
_HABIT = np.array([0.7, 0.8])
_DAILY = np.array([0.5, 0.9])


def _noise(random: np.random.Generator, spread: float, shape: tuple[int, ...]) -> np.ndarray:
    """Heavy-tailed, with a mean of exactly 1."""
    return np.exp(spread * random.standard_normal(shape, dtype=np.float32) - np.float32(spread**2 / 2))


def user_factors(random: np.random.Generator, users: int) -> np.ndarray:
    """What each user multiplies the average by: by metric, by week (before, during), by day, by user."""
    habit = _noise(random, float(_HABIT[0]), (users,))
    levels = habit, habit * _noise(random, float(_HABIT[1]), (users,))
    return np.stack(
        [level * _noise(random, float(sd), (2, DAYS, users)) for level, sd in zip(levels, _DAILY, strict=True)]
    )


def draw_users(
    market: Market, setting: Mapping[str, float], day: int, users: int, random: np.random.Generator
) -> pl.DataFrame:
    """One row per user, with the pre-period, an hourly first day, and the totals at 1 and 7 days."""
    expected, before = market.expect(setting, day), market.expect(DEFAULTS, day - DAYS)
    population = np.repeat(np.arange(len(SHARES)), random.multinomial(users, SHARES / SHARES.sum()))
    factors = user_factors(random, users)
    columns: dict[str, object] = {
        "population": pl.Series(POPULATIONS).gather(population),
        "u.activity": np.log(factors[0, 0].mean(axis=0)) + random.normal(0, 0.5, users),
    }
    for index, metric in enumerate(METRICS):
        earlier, days = (
            period.daily[index][:, population] * factors[index, week] for week, period in enumerate((before, expected))
        )
        hours = expected.hourly_share[index].astype(np.float32)[:, population]
        hours *= random.random(hours.shape, dtype=np.float32) ** 2 + 1e-6
        hours *= days[0] / np.maximum(hours.sum(axis=0), 1e-12)
        columns |= {f"{metric}@pre": earlier.sum(axis=0), f"{metric}@1d": days[0], f"{metric}@7d": days.sum(axis=0)}
        columns |= {f"{metric}@h{hour}": values for hour, values in enumerate(hours)}
    return pl.DataFrame(columns)
