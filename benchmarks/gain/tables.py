"""The saved runs as markdown tables, and as the plot in the docs."""

import numpy as np
from harness import RESULTS, mean_and_margin, saved

from gain.methods import ABLATIONS, AS_DRAWN, FOR_SINGLE_EDITS, OURS, PEERS, POLICY_ABLATIONS
from gain.world import ARMS, RUN_DAYS, SCENARIOS

SEEDS = range(101, 106)
TINY = "skillrl, tiny model"


def results(start, method, seeds=SEEDS):
    """By scenario and seed. Empty until all are there."""
    found = {(s, seed): saved(f"gain/{start}/{method}/{s}-{seed}") for s in SCENARIOS for seed in seeds}
    return found if all(found.values()) else {}


def means(runs):
    return 100 * np.array([np.mean(run["lift"]) for run in runs.values()])


def with_margin(values, digits=1):
    return "{:.{d}f} ± {:.{d}f}".format(*mean_and_margin(values), d=digits)


def best_use_of_history(method):
    """A peer that does better by ignoring the history may do so."""
    choices = [runs for start in ("history", "cold") if (runs := results(start, method))]
    return max(choices[: 2 if method in PEERS else 1], key=lambda runs: means(runs).mean(), default={})


def comparison(runs_by_method):
    print(
        f"| Method | Mean lift | {' | '.join(SCENARIOS)} | Day {RUN_DAYS} | Traffic lost | Harmful |\n"
        + "|---" * 8
        + "|"
    )
    finished = {method: runs for method, runs in runs_by_method.items() if runs}
    for method, runs in sorted(finished.items(), key=lambda pair: -means(pair[1]).mean()):
        by_scenario = " | ".join(f"{value:.1f}" for value in means(runs).reshape(len(SCENARIOS), -1).mean(axis=1))
        last, loss = (
            100 * np.mean([pick(run) for run in runs.values()])
            for pick in (lambda r: r["lift"][-1], lambda r: r["loss"])
        )
        harmful = sum(run["harmful"] for run in runs.values())
        print(f"| {method} | {with_margin(means(runs))} | {by_scenario} | {last:.1f} | {loss:.2f} | {harmful} |")
    own = next((method for method in OURS if method in finished), None)
    for kinds in (("day 1", "day 7"), ("lrp",)):
        if own and (rivals := [method for method in finished if method.endswith(kinds)]):
            rival = max(rivals, key=lambda method: means(finished[method]).mean())
            ours, theirs = means(finished[own]), means(finished[rival])
            print(f"\n{own} over {rival}: {ours.mean() / theirs.mean():.2f}x, {with_margin(ours - theirs)} points")
    print()


def curve(runs):
    return 100 * np.mean([run["lift"] for run in runs.values()], axis=0)


def print_tables():
    with_history = {method: best_use_of_history(method) for method in OURS | PEERS}
    comparison(with_history)
    comparison({method: results("cold", method) for method in OURS | PEERS})
    own = next((name for name in OURS if with_history[name]), None)
    if own and (paper := with_history["paper preset"]):
        # Half of the preset's final lift, then all of it.
        for target in (curve(paper)[-1] / 2, curve(paper)[-1]):
            days = [1 + int(np.argmax(curve(side) >= target)) for side in (paper, with_history[own])]
            print(f"Arms to reach {target:.1f}%: paper preset {ARMS * days[0]}, {own} {ARMS * days[1]}")
        shown = [own, "paper preset", *(name for name in PEERS if name.endswith("day 7"))]
        plot({name: curve(with_history[name]) for name in shown if with_history[name]}, own)
    if headroom := results("cold", "headroom"):
        print(f"The best setting of each day: {with_margin(means(headroom))}")
    for name in ("skillrl", TINY):
        print_raw_samples(name)
    print_ablations(ABLATIONS, TINY)
    print_ablations(FOR_SINGLE_EDITS, TINY, "cold")
    print_ablations(POLICY_ABLATIONS, AS_DRAWN)


def per_cent(runs, key):
    return 100 * np.array([run[key] for run in runs.values()])


def paired(name, base, start="history"):
    """The runs of both, on the seeds that both have finished."""
    seeds = [seed for seed in SEEDS if all(results(start, method, [seed]) for method in (name, base))]
    return [results(start, method, seeds) for method in (name, base)]


def print_raw_samples(name):
    runs, tiny = paired(name, TINY)
    if runs:
        print(f"\n{name}, {len(runs)} runs: {means(runs).mean():.1f}; the tiny model {means(tiny).mean():.1f}")
        for policy in ("trained", "warm-started", "random"):
            lead = with_margin(per_cent(runs, "trained") - per_cent(runs, policy), 2)
            print(f"  a raw sample, {policy}: {per_cent(runs, policy).mean():+.2f}; the trained lead by {lead}")


def print_ablations(names, base, start="history"):
    print(f"\n| Against {base}, {start} | Runs | Mean lift | A raw sample | Lost |\n" + "|---" * 5 + "|")
    for name in names:
        both = paired(name, base, start)
        if both[0]:
            lift = np.subtract(*map(means, both))
            learned = np.subtract(*(per_cent(runs, "trained") - per_cent(runs, "random") for runs in both))
            lost = np.subtract(*(per_cent(runs, "loss") for runs in both)).mean()
            print(f"| {name} | {len(lift)} | {with_margin(lift)} | {with_margin(learned, 2)} | {lost:+.2f} |")


def plot(curves, own):
    import altair as alt

    order = sorted(curves, key=lambda name: -curves[name].mean())
    rows = [{"method": name, "day": day, "lift": lift} for name in order for day, lift in enumerate(curves[name], 1)]
    alt.Chart(
        alt.Data(values=rows), title="Simulated: true lift of the best version", width=520, height=280
    ).mark_line().encode(
        x=alt.X("day:Q", title="Day", scale=alt.Scale(domain=[1, RUN_DAYS], nice=False)),
        y=alt.Y("lift:Q", title="Long-term lift, %"),
        color=alt.Color("method:N", sort=order, title=None),
        size=alt.when(alt.datum.method == own).then(alt.value(4)).otherwise(alt.value(1.5)),
    ).save(RESULTS / "gain.png", scale_factor=1.5)
