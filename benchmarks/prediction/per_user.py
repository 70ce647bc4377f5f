"""Baselines that predict each user's long-term reward. An arm's lift is then the lift in those predictions."""

import logging
import warnings

import lightgbm
import numpy as np
import polars as pl
import torch
from sklearn.linear_model import Ridge

from skillrl.lrp.network import mlp, reverse_gradient

# What two cores allow. The linear index and the ridge on means use every row.
ROWS = {"LightGBM": 600_000, "DelayAdapter, our version": 600_000, "TFT": 16_000}


def prepared(table, weights):
    """Each column over its control's mean, so that no baseline has to learn the day effects."""
    if "population" not in table.columns:
        table = table.with_columns(population=pl.lit(""))
    table = table.with_columns(target=pl.sum_horizontal(w * pl.col(f"{m}@7d") for m, w in weights.items()))
    values = pl.col("target", "^.*@(pre|1d)$")
    return table.with_columns(values / values.filter(pl.col("arm") == "control").mean().over("experiment"))


def matrix(table):
    columns = table.select(pl.col("^.*@(pre|1d)$", r"^(u|delta)\..*$"), pl.col("population").rank("dense"))
    return columns.cast(pl.Float32).to_numpy()


def _validation(table):
    return (table["started_at"] > table["started_at"].quantile(0.8)).to_numpy()


def surrogate_index(train, test):
    """One ridge regression for each population, with its penalty chosen on the latest fifth."""
    x, new, y, late = matrix(train), matrix(test), train["target"].to_numpy(), _validation(train)
    predicted, scale = np.zeros(len(test)), x.std(axis=0) + 1e-9
    for population in np.unique(x[:, -1]):
        rows = x[:, -1] == population
        own, target, held = (x[rows] / scale).astype(float), y[rows], late[rows]
        scores = {a: Ridge(a).fit(own[~held], target[~held]).score(own[held], target[held]) for a in (1, 1e2, 1e3, 1e4)}
        model = Ridge(max(scores, key=scores.get)).fit(own, target)
        predicted[new[:, -1] == population] = model.predict(new[new[:, -1] == population] / scale)
    return predicted


def boosted(train, test):
    x, y, late = matrix(train), train["target"].to_numpy(), _validation(train)
    data, stop = lightgbm.Dataset(x[~late], y[~late]), [lightgbm.early_stopping(10, verbose=False)]
    models = [
        lightgbm.train(
            {"num_leaves": leaves, "min_data_in_leaf": 100, "learning_rate": 0.15, "metric": "l2", "verbose": -1},
            data, 200, [data.create_valid(x[late], y[late])], callbacks=stop,
        )
        for leaves in (7, 31)
    ]  # fmt: skip
    return min(models, key=lambda model: model.best_score["valid_0"]["l2"]).predict(matrix(test))


def domain_adapted(train, test):
    """An encoder trained on matured users, and kept from telling them apart from the later, unlabelled ones."""
    x, new, y = (
        torch.tensor(part, dtype=torch.float32) for part in (matrix(train), matrix(test), train["target"].to_numpy())
    )
    x, new = ((part - x.mean(0)) / (x.std(0) + 1e-9) for part in (x, new))
    encoder, head, judge = mlp(x.shape[1], 32), mlp(32, 1), mlp(32, 2)
    optimizer = torch.optim.Adam(torch.nn.ModuleList([encoder, head, judge]).parameters(), 3e-3)
    schedule, sides = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 1200), torch.arange(1280) // 1024
    for _ in range(1200):
        rows = torch.randint(len(x), (1024,))
        codes = encoder(torch.cat([x[rows], new[torch.randint(len(new), (256,))]]))
        confusion = torch.nn.functional.cross_entropy(judge(reverse_gradient(codes)), sides)
        optimizer.zero_grad()
        ((head(codes[:1024])[:, 0] - y[rows]).square().mean() + 0.05 * confusion).backward()
        optimizer.step()
        schedule.step()
    return head(encoder(new))[:, 0].detach().numpy()


def tft(train, test):
    """pytorch-forecasting's model on the first day, in 4 steps of 6 hours, with the other columns as static inputs."""
    import pandas as pd
    from pytorch_forecasting import RMSE, TemporalFusionTransformer, TimeSeriesDataSet

    logging.disable(logging.INFO)
    warnings.simplefilter("ignore")

    def tensor(table):
        hours = table.select("^.*@h[0-9]+$").to_numpy().reshape(len(table), 2, 4, 6).sum(axis=-1).transpose(0, 2, 1)
        steps = np.pad(hours, ((0, 0), (0, 1), (0, 0)))
        return torch.tensor(
            np.concatenate([matrix(table)[:, None].repeat(5, axis=1), steps], axis=-1), dtype=torch.float32
        )

    x, new, y = tensor(train), tensor(test), torch.tensor(train["target"].to_numpy(), dtype=torch.float32)
    x, new = ((part - x.mean((0, 1))) / (x.std((0, 1)) + 1e-9) for part in (x, new))
    names = [f"x{n}" for n in range(x.shape[-1])]
    # Only the layout comes from its data set class, which is too slow to feed this many short series.
    layout = TimeSeriesDataSet(
        pd.DataFrame(x[0].numpy(), columns=names).assign(user=0, step=range(5), y=np.arange(5.0)),
        "step", "y", ["user"], max_encoder_length=4, static_reals=names[:-2], time_varying_known_reals=names[-2:],
    )  # fmt: skip
    model = TemporalFusionTransformer.from_dataset(layout, hidden_size=16, dropout=0.0, loss=RMSE())

    def forward(batch):
        size, none = len(batch), torch.zeros(len(batch), 5, 0, dtype=torch.long)
        inputs = {
            "encoder_cont": batch[:, :4],
            "decoder_cont": batch[:, 4:],
            "encoder_cat": none[:, :4],
            "decoder_cat": none[:, 4:],
        }
        inputs |= {"encoder_lengths": torch.full((size,), 4), "decoder_lengths": torch.full((size,), 1)}
        return model(inputs | {"target_scale": torch.ones(size, 2)})["prediction"].ravel()

    batches = torch.cat([torch.randperm(len(x)) for _ in range(2)]).split(256)
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, len(batches))
    for rows in batches:
        optimizer.zero_grad()
        (forward(x[rows]) - y[rows]).square().mean().backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        return torch.cat([forward(part) for part in new.split(2048)]).numpy()


BASELINES = {
    "surrogate index": surrogate_index,
    "LightGBM": boosted,
    "DelayAdapter, our version": domain_adapted,
    "TFT": tft,
}


def predicted_users(name, train, test):
    """The later table with the predictions as its long-term column, to be scored with CUPED like any other."""
    torch.manual_seed(0)
    sample = train.sample(min(len(train), ROWS.get(name, len(train))), seed=0)
    values = pl.Series("predicted@7d", BASELINES[name](sample, test))
    keys = ["experiment", "arm"] + ["population"] * (test["population"][0] != "")
    return test.select(*keys, values, **{"predicted@pre": pl.mean_horizontal("^.*@pre$")})
