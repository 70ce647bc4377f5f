"""The saved runs as markdown tables, and as the plot in the docs."""

import numpy as np
from harness import RESULTS, mean_and_margin

from platforms.runs import AUCTIONS, GENERATED, NOTHING_TO_GAIN, PEERS, PLATFORMS, STALE, result
from platforms.world import LONG_DAYS, RUN_DAYS

OURS = "skillrl"
KINDS = {
    **{f"History: {name}": {"history": name} for name in ("none", "fresh", "stale")},
    **{f"Day 1: {name}": {"day 1": name} for name in ("faithful", "partial", "misleading")},
    **{f"Guardrails: {count}": {"guardrails": count} for count in (0, 1, 2)},
    **{f"Knobs: {name}": {"types": name} for name in ("numbers", "mixed")},
    **{f"Curves: {name}": {"curves": name} for name in ("quadratic", "varied")},
    "Populations": {"populations": True},
    "No populations": {"populations": False},
}


def finished(*methods, among=PLATFORMS):
    return [platform for platform in among if all(result(method, platform) for method in methods)]


def held(method, platforms):
    """The share of the possible gain in the best version, by platform and day."""
    return np.array([np.divide(result(method, p)["held"], result("possible", p)["lift"]) for p in platforms])


def shortfalls(method, platforms):
    return 1 - held(method, platforms)[:, LONG_DAYS - 1 :].mean(axis=1)


def total(method, platforms, key):
    return sum(result(method, platform)[key] for platform in platforms)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |")


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def print_comparison(peer, platforms):
    header(f"{len(platforms)} platforms", "Shortfall", f"On day {RUN_DAYS}", "Traffic lost", "Harmful", "Seconds a day")
    for method in (OURS, peer):
        row(
            method,
            "{:.2f} ± {:.2f}".format(*mean_and_margin(shortfalls(method, platforms))),
            f"{1 - held(method, platforms)[:, -1].mean():.2f}",
            f"{total(method, platforms, 'lost') / len(platforms):.2%}",
            f"{total(method, platforms, 'harmful')} of {total(method, platforms, 'promotions')}",
            f"{np.median([np.max(result(method, platform)['seconds'][1:]) for platform in platforms]):.1f}",
        )


def print_kinds(peers):
    """Each cell compares on the platforms of its kind that both have run."""
    traits = {platform: result("possible", platform)["traits"] for platform in finished("possible")}
    kinds = {name: [p for p in traits if wanted.items() <= traits[p].items()] for name, wanted in KINDS.items()}
    header("Shortfall: skillrl, the peer (platforms)", *peers)
    for name, among in (kinds | {"Auction": [p for p in traits if "auction" in traits[p]]}).items():
        shared = {peer: finished(OURS, peer, among=among) for peer in peers}
        cells = (
            f"{shortfalls(OURS, both).mean():.2f}, {shortfalls(peer, both).mean():.2f} ({len(both)})" if both else ""
            for peer, both in shared.items()
        )
        row(name, *cells)


def shared_runs(among):
    """For each peer, the platforms that it and skillrl have both run, if there are several."""
    return {peer: both for peer in PEERS if len(both := finished("possible", OURS, peer, among=among)) > 1}


def print_tables():
    generated = shared_runs(GENERATED)
    for peer, platforms in [*shared_runs(AUCTIONS).items(), *generated.items()]:
        print_comparison(peer, platforms)
    if generated:
        print_kinds(list(generated))
        plot(generated)
    if stale := finished("possible", OURS, "skillrl, no history", among=STALE):
        kept, ignored = (shortfalls(method, stale).mean() for method in (OURS, "skillrl, no history"))
        print(f"\nOn {len(stale)} platforms with a stale history: shortfall {kept:.2f}, and {ignored:.2f} without it")
    if empty := finished(OURS, among=NOTHING_TO_GAIN):
        changes, harmful = (total(OURS, empty, key) for key in ("promotions", "harmful"))
        print(f"With nothing to gain, {changes} of {RUN_DAYS * len(empty)} days changed the best version")
        print(f"Of those changes, {harmful} did harm")


def plot(shared):
    """Of the peers that have run on the most platforms."""
    import altair as alt

    platforms = max(shared.values(), key=len)
    methods = [OURS, *(peer for peer in shared if shared[peer] == platforms)]
    curves = {method: held(method, platforms).mean(axis=0) for method in methods}
    rows = [{"method": m, "day": day, "held": share} for m in methods for day, share in enumerate(curves[m], 1)]
    title = f"Simulated: mean of {len(platforms)} platforms"
    alt.Chart(alt.Data(values=rows), title=title, width=520, height=280).mark_line().encode(
        x=alt.X("day:Q", title="Day", scale=alt.Scale(domain=[1, RUN_DAYS], nice=False)),
        y=alt.Y("held:Q", title="Share of the possible gain held", axis=alt.Axis(format="%")),
        color=alt.Color("method:N", sort=methods, title=None),
        size=alt.when(alt.datum.method == OURS).then(alt.value(4)).otherwise(alt.value(1.5)),
    ).save(RESULTS / "gain.png", scale_factor=1.5)
