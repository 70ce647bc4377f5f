"""One day of second-price auctions with budgets, on a fixed panel of ad requests."""

from dataclasses import dataclass

import numpy as np

HOURS = 24
_REQUESTS = 120  # for each hour and population
_ADVERTISERS = 16


@dataclass(frozen=True)
class Sales:
    """Per ad slot offered."""

    revenue: np.ndarray  # by hour and population
    fill: np.ndarray  # by population, as are the two below
    quality: np.ndarray  # of the ads shown
    retargeted: np.ndarray  # their share of the ads shown


class Auction:
    def __init__(self, random: np.random.Generator, worth: np.ndarray, demand: np.ndarray) -> None:
        """`worth` is what advertisers think of each population; `demand` is slots by hour and population."""
        shape = (HOURS, len(worth), _REQUESTS, _ADVERTISERS)
        evening = 1 + 0.3 * np.sin(2 * np.pi * (np.arange(HOURS) - 14) / HOURS)
        appeal = random.normal(0, 0.6, shape)
        self.quality = 1 / (1 + np.exp(-appeal - random.normal(0, 0.5, _ADVERTISERS)))
        # Ads that people like less bid a little more, so ranking by quality costs money.
        bids = np.exp(random.normal(-0.9, 0.55, shape) - 0.3 * appeal + random.normal(0, 0.2, _ADVERTISERS))
        self.value = bids * evening[:, None, None, None] * worth[None, :, None, None]
        self.value *= random.random(shape) < 0.45  # each advertiser targets some of the requests
        self.retargets = random.random(shape) < 0.15
        self.budget = np.full(_ADVERTISERS, np.inf)
        neutral = np.ones(len(worth))
        _, spent = self._run(neutral, 0.0, 0.5, 1.0, 1.0, demand)
        self.budget = spent * random.uniform(0.9, 2.2, _ADVERTISERS)

    def sell(
        self, bid: np.ndarray, reserve: float, quality_weight: float, retarget: float, pacing: float, slots: np.ndarray
    ) -> Sales:
        return self._run(bid, reserve, quality_weight, retarget, pacing, slots)[0]

    def _run(
        self, bid: np.ndarray, reserve: float, quality_weight: float, retarget: float, pacing: float, slots: np.ndarray
    ) -> tuple[Sales, np.ndarray]:
        offers = self.value * bid[None, :, None, None] * np.where(self.retargets, retarget, 1.0)
        weight = self.quality**quality_weight
        rank = np.where(offers > reserve, offers * weight, 0.0)
        winner = rank.argmax(axis=-1)

        def winning(values: np.ndarray) -> np.ndarray:
            return np.take_along_axis(values, winner[..., None], axis=-1)[..., 0]

        sold = winning(rank) > 0
        # The winner pays the least bid that would still have won.
        runner_up = np.partition(rank, -2, axis=-1)[..., -2]
        price = sold * np.maximum(runner_up / winning(weight), reserve)

        # Pacing releases each budget over the day. What an advertiser cannot pay for is not shown.
        released = (np.cumsum(slots.sum(axis=1)) / slots.sum()) ** (1 / pacing)
        spent = np.zeros(_ADVERTISERS)
        shown = np.empty_like(price)
        for hour in range(HOURS):
            charges = price[hour] * slots[hour, :, None] / _REQUESTS
            owed = np.bincount(winner[hour].ravel(), charges.ravel(), _ADVERTISERS)
            paid = np.minimum(owed, self.budget * released[hour] - spent)
            shown[hour] = sold[hour] * (paid / np.maximum(owed, 1e-12))[winner[hour]]
            spent += paid

        def among_shown(values: np.ndarray) -> np.ndarray:
            return (shown * winning(values)).sum(axis=(0, 2)) / np.maximum(shown.sum(axis=(0, 2)), 1e-12)

        fill = shown.mean(axis=(0, 2))
        return Sales((shown * price).mean(axis=-1), fill, among_shown(self.quality), among_shown(self.retargets)), spent
