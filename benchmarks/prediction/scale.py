"""Train on 12 million simulated trajectories from Parquet, and score 3.6 million. `python -m prediction.scale`"""

import multiprocessing

from harness import SKILLRL, repository, run

EXPERIMENTS, USERS = 100, 13_334


def write(folder):
    import polars as pl

    from prediction.data import simulated

    for number, (rows, _) in enumerate(simulated(0, EXPERIMENTS, USERS)):
        rows.write_parquet(folder / f"part-{number}.parquet", compression="lz4")
    pl.scan_parquet(folder / "part-*.parquet").sink_parquet(folder / "history.parquet", compression="lz4")
    pl.scan_parquet(folder / "part-[0-3]?.parquet").drop("^.*@7d$").sink_parquet(folder / "early.parquet")


if __name__ == "__main__":
    with repository({"skill.md": b"Text\n"}) as root:
        # In a process of its own, because a child's peak memory starts from its parent's.
        writer = multiprocessing.Process(target=write, args=[root])
        writer.start()
        writer.join()
        for command, experiments in (
            ("train lrp --history history.parquet", EXPERIMENTS),
            ("score --table early.parquet", 30),
        ):
            seconds, memory, _ = run([SKILLRL, *command.split()], root)
            rows = 9 * USERS * experiments
            print(f"{command}: {rows:,} rows in {seconds:.1f} s ({rows / seconds:,.0f} a second), {memory:,.0f} MB")
