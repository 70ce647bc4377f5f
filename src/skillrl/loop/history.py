"""Experiments from before skillrl, kept as summary statistics in the artifact store."""

from collections.abc import Sequence

from skillrl.loop.workspace import Workspace
from skillrl.results.readings import Record, Trial
from skillrl.store.events import History

_FILE = "history.json"


class _Table(Record):
    trials: list[Trial]


def add_history(space: Workspace, trials: Sequence[Trial], origin: str) -> None:
    artifact = space.artifacts.put({_FILE: _Table(trials=list(trials)).model_dump_json().encode()})
    last = space.ledger.last(History)
    if last is None or last.artifact != artifact:
        space.ledger.append([History(origin=origin, artifact=artifact)], "Add a history table")


def history_trials(space: Workspace) -> list[Trial]:
    """Those of the latest table, which stands for all earlier ones."""
    last = space.ledger.last(History)
    if last is None:
        return []
    files = space.artifacts.get(last.artifact, f"run `skillrl train lrp --history` with {last.origin} again")
    return _Table.model_validate_json(files[_FILE]).trials
