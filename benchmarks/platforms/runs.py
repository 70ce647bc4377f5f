"""The platforms and methods of the comparison, and each run's saved result."""

import json
from pathlib import Path

from harness import saved

# Seeds below 100 are for tuning. These were fixed before it, and are used for nothing else.
TEST_SEEDS = range(1000, 1021)
AUCTIONS = {"noisy": "fresh", "drifting": "fresh", "rules": "none"}
GENERATED = list(map(str, TEST_SEEDS))
PLATFORMS = [*GENERATED, *AUCTIONS]
STALE = [str(seed) for seed in TEST_SEEDS if seed % 3 == 2]
NOTHING_TO_GAIN = [f"{seed} {gain}" for seed in TEST_SEEDS for gain in ("flat", "at the peak")]
PEERS = ("Ax, both horizons", "Ax", "Optuna GP")
KEPT = Path(__file__).with_name("peers.json")


def world_of(platform):
    """A seed, perhaps followed by what there is to gain, as in `1000 flat`; or one of the auction's scenarios."""
    if platform in AUCTIONS:
        from platforms.auction import Auction

        return Auction(101, platform, AUCTIONS[platform])
    from platforms.generated import Generated

    seed, _, gain = platform.partition(" ")
    return Generated(int(seed), gain=gain or "some")


def compute(method, platform):
    world = world_of(platform)
    if method == "possible":
        return {"lift": round(world.possible(), 5), "traits": world.traits}
    if method.startswith("skillrl"):
        from platforms import ours

        settings = {"preset": "paper"} if method == "skillrl, paper preset" else {}
        return ours.run(world, settings, use_history=method != "skillrl, no history")
    from platforms import peers

    if method == "Optuna GP":
        from platforms.optuna_peer import OptunaGp

        return peers.run(OptunaGp(world), world)
    from platforms.ax_peer import Ax

    return peers.run(Ax(world, (1, 7) if "both" in method else (7,), quick="full" not in method), world)


def result(method, platform, run=False):
    """The peers take hours, so their results are kept beside the code. None if there is none yet."""
    kept = json.loads(KEPT.read_text()) if KEPT.exists() else {}
    name = f"{method}/{platform}"
    return kept.get(name) or saved(f"platforms/{name}", (lambda: compute(method, platform)) if run else None)
