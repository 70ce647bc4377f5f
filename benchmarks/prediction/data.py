"""Each data set as a history table and a table of later experiments. Horizons are named 1d and 7d throughout."""

import numpy as np
import polars as pl
from gain.world import WEIGHTS, WHITELIST, RememberingMarket
from harness import public_data

from skillrl.experiments.simulator.market import DEFAULTS, POPULATIONS, SHARES
from skillrl.experiments.simulator.platform import past_experiments
from skillrl.experiments.simulator.traffic import draw_users

LATER = 20


def simulated(seed, experiments, users):
    """Each experiment's rows, and the true lifts by (experiment, arm, population)."""
    market, random = RememberingMarket(seed), np.random.default_rng(seed)
    for day, arms in past_experiments(WHITELIST, DEFAULTS, experiments, seed):
        values = {
            a: np.array(list(WEIGHTS.values())) @ market.expect(s, day).daily.sum(axis=1) for a, s in arms.items()
        }
        values = {arm: np.append(value @ SHARES, value) for arm, value in values.items()}
        truth = {
            (str(day), arm, name): lift
            for arm in list(arms)[1:]
            for name, lift in zip(("", *POPULATIONS), values[arm] / values["control"] - 1, strict=True)
        }
        rows = pl.concat(
            draw_users(market, setting, day, users, random).with_columns(
                experiment=pl.lit(str(day)),
                started_at=day,
                arm=pl.lit(arm),
                **{
                    f"delta.{name}": pl.lit(value - arms["control"][name], pl.Float32)
                    for name, value in setting.items()
                },
            )
            for arm, setting in arms.items()
        )
        yield rows.cast({pl.Float64: pl.Float32}), truth


def job_corps(seed):
    """One trial, dealt at random into 24 cohorts: earnings in the fourth quarter, then in the fourth year."""
    people = pl.read_csv(public_data() / "job_corps.csv.gz")
    cohort = np.random.default_rng(seed).permutation(len(people)) % 24
    return people.select(
        pl.col(people.columns[1:29]).exclude("mwearn").name.prefix("u."),
        started_at=pl.Series(10 * cohort),
        experiment=pl.Series(cohort).cast(pl.String),
        arm=pl.when(pl.col("assignment") == 1).then(pl.lit("offered")).otherwise(pl.lit("control")),
        **{"delta.offer": "assignment", "value@pre": "mwearn", "value@1d": "earnq4", "value@7d": "earny4"},
    )


def online_retail(seed):
    """It has no treatment. Each week's recent customers are grouped by the weekday of their last order, with
    Thursday as the control: spend in the next two weeks, then in the six after. A seed keeps 80% of customers.
    """
    orders = pl.read_csv(public_data() / "online_retail.csv.gz", infer_schema=False).drop_nulls("CustomerID")
    moment = pl.col("InvoiceDate").str.to_datetime()
    orders = orders.select(
        customer="CustomerID",
        day=(moment - moment.min()).dt.total_days(),
        weekday=moment.dt.strftime("%a"),
        spend=pl.col("Quantity").cast(float) * pl.col("UnitPrice").cast(float),
    ).filter(pl.col("customer").hash(seed) % 5 > 0)

    def week(start):
        def spend(first, last):
            return pl.col("spend").filter(pl.col("day").is_between(start + first, start + last)).sum()

        last_order = pl.col("weekday").filter(pl.col("day").is_between(start - 56, start - 1)).last()
        columns = {"value@pre": spend(-56, -1), "value@1d": spend(0, 13), "value@7d": spend(14, 55)}
        customers = orders.group_by("customer").agg(arm=last_order.replace("Thu", "control"), **columns)
        return customers.drop_nulls().drop("customer").with_columns(experiment=pl.lit(str(start)), started_at=start)

    return pl.concat(map(week, range(56, 317, 7)))


def asos(seed, metric):
    """Summaries at the last checkpoint of each experiment's first quarter, and at its end, in a random order."""
    rows = pl.read_csv(
        public_data() / "asos.csv.gz", schema_overrides={"experiment_id": pl.String}, infer_schema_length=None
    )
    rows = rows.cast(dict.fromkeys(("variance_c", "variance_t"), pl.Float64)).fill_nan(None).drop_nulls()
    rows = rows.filter(pl.col("count_c") > 0, pl.col("count_t") > 0, metric_id=metric)
    time = pl.col("time_since_start")
    last = time.max().over("experiment_id")
    early = pl.when(time <= last / 4).then(time).max().over("experiment_id")
    rows = rows.filter((time == early) | (time == last)).with_columns(
        horizon=pl.when(time == last).then(pl.lit("7d")).otherwise(pl.lit("1d"))
    )
    return pl.concat(
        rows.select(
            "horizon",
            experiment="experiment_id",
            started_at=10 * pl.col("experiment_id").hash(seed).rank("dense"),
            arm=arm,
            metric=pl.lit("value"),
            n=f"count_{side}",
            mean=f"mean_{side}",
            sd=pl.col(f"variance_{side}").sqrt(),
        )
        for arm, side in ((pl.lit("control"), "c"), (pl.col("variant_id").cast(pl.String), "t"))
    ).unique(["experiment", "arm", "horizon"], maintain_order=True)


def split(table):
    cut = table["started_at"].unique().quantile(0.7)
    return table.filter(pl.col("started_at") <= cut), table.filter(pl.col("started_at") > cut)
