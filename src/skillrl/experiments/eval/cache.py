"""What an eval has paid for: runs, replies and the adapter. It holds case text, so it stays out of git."""

import json
import sqlite3
import threading
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from skillrl.cases import CaseResult, digest_of
from skillrl.errors import SkillrlError

_SCHEMA = """
pragma journal_mode = wal;
pragma synchronous = normal;
create table if not exists runs (
    version, case_digest, pass, score, output, feedback, primary key (version, case_digest)
);
create table if not exists replies (key primary key, reply);
create table if not exists adapters (key, file, content, primary key (key, file));
create table if not exists unfinished (pass);
"""


class Cache:
    """A pass is one `optimize`. After a crash the next one continues it, and so spends the same budget."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self._lock = folder, threading.Lock()
        path = folder / "cache.sqlite"
        try:
            self._store = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            self._store.executescript(_SCHEMA)
        except sqlite3.DatabaseError as error:
            raise SkillrlError(f"{path} cannot be read ({error}). Delete it; its cases will run again.") from error
        if not self._execute("select pass from unfinished"):
            self._execute("insert into unfinished values (?)", uuid.uuid4().hex)
        [(self._pass,)] = self._execute("select pass from unfinished")

    def _execute(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self._store.execute(statement, values).fetchall()

    def finish_pass(self) -> None:
        self._execute("delete from unfinished")

    def close(self) -> None:
        self._store.close()

    def result(self, version: str, case_digest: str) -> tuple[CaseResult, bool] | None:
        """A run's result, and whether this pass paid for it."""
        query = "select pass, score, output, feedback from runs where version = ? and case_digest = ?"
        rows = self._execute(query, version, case_digest)
        return (CaseResult(*rows[0][1:]), rows[0][0] == self._pass) if rows else None

    def save(self, version: str, case_digest: str, result: CaseResult) -> None:
        row = version, case_digest, self._pass, result.score, result.output, result.feedback
        self._execute("insert or ignore into runs values (?, ?, ?, ?, ?, ?)", *row)

    def remember(self, key: object, compute: Callable[[], Any]) -> Any:
        """A reply that was computed before under this key, or a new one."""
        if rows := self._execute("select reply from replies where key = ?", digest_of(key)):
            return json.loads(rows[0][0])
        reply = compute()
        self._execute("insert or ignore into replies values (?, ?)", digest_of(key), json.dumps(reply))
        return reply

    def adapter(self, key: str) -> dict[str, bytes]:
        """An adapter's files; none if it was never saved."""
        return dict(self._execute("select file, content from adapters where key = ?", key))

    def save_adapter(self, key: str, files: Mapping[str, bytes]) -> None:
        """In one statement, so that a crash leaves the old files or the new."""
        rows = ", ".join(["(?, ?, ?)"] * len(files))
        values = (value for name, content in files.items() for value in (key, name, content))
        self._execute(f"insert or replace into adapters values {rows}", *values)
