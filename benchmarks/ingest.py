"""Record 12 million user rows from Parquet, beside a bare Polars group-by over the same file."""

import json
import multiprocessing
import statistics
import sys

from harness import SKILLRL, git, repository, run

ROWS = 12_000_000
ARMS = ["control", *(f"a{n}" for n in range(1, 9))]
BARE = """
import polars as pl
values = pl.exclude("arm", "population")
print(pl.scan_parquet("users.parquet").group_by("arm", "population")
    .agg(pl.len(), values.mean().name.suffix(" mean"), values.var().name.suffix(" var")).collect(engine="streaming"))
"""


def write_users(path, rows):
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    habit = random.lognormal(0, 0.8, rows)
    labels = {"arm": ARMS, "population": ["casual", "impulse", "rising", "loyal"]}
    columns = {
        name: pl.Series(values).gather(random.integers(len(values), size=rows)) for name, values in labels.items()
    }
    columns |= {f"{m}@{h}": habit * random.lognormal(0, 0.5, rows) for m in ("aud", "pes") for h in ("pre", "1d", "7d")}
    pl.DataFrame(columns).write_parquet(path)


def main():
    with repository({"skill.md": b"Wait 0 days.\n"}) as folder:
        for name, rows in (("users.parquet", ROWS), ("few.parquet", 1000)):
            # In a process of its own, because a child's peak memory starts from its parent's.
            writer = multiprocessing.Process(target=write_users, args=(folder / name, rows))
            writer.start()
            writer.join()
        edits = [{"location": "_top:p1:n1", "action": "replace", "content": str(n)} for n in range(1, 9)]
        run([SKILLRL, "propose", "skill.md", "--edit", json.dumps(edits)], folder)
        empty = git(folder, "rev-parse", "skillrl-state").decode().strip()

        def record(name):
            git(folder, "branch", "-f", "skillrl-state", empty)
            return run([SKILLRL, "record-result", name], folder)

        jobs = {
            "record-result": lambda: record("users.parquet"),
            "start-up (1,000 rows)": lambda: record("few.parquet"),
            "bare group-by": lambda: run([sys.executable, "-c", BARE], folder),
        }
        for name, job in jobs.items():
            seconds, memory, _ = zip(*(job() for _ in range(5)), strict=True)
            print(f"{name}: {statistics.median(seconds):.2f} s, {max(memory):.0f} MB")


if __name__ == "__main__":
    main()
