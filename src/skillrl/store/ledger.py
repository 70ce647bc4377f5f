"""The ledger: an append-only branch with one file per event, so that clones merge without conflict."""

import hashlib
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeVar, cast

from pydantic import ValidationError

from skillrl.config import explain
from skillrl.errors import SkillrlError
from skillrl.store.events import FORMAT, Event, RoundEvent
from skillrl.store.git import Move, Repository

BRANCH = "skillrl-state"
_PATH = re.compile(r"(?:rounds/(?P<round>[^/]+)|shared)/(?P<time>\d+)-(?P<kind>[a-z]+)-[0-9a-f]+\.json")
E = TypeVar("E", bound=Event)


class _File(NamedTuple):
    time: int
    path: str
    blob: str


class Ledger:
    """Lists the files up front, and reads only those that are asked for."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._events: dict[str, Event] = {}
        self.reload()

    def reload(self) -> None:
        self._tip = self.repository.tip(BRANCH)
        self._files: dict[tuple[str, str | None], list[_File]] = defaultdict(list)
        self._latest = 0
        for line in self.repository.fields("ls-tree", "-rz", "--full-tree", self._tip) if self._tip else []:
            entry, path = line.split("\t", 1)
            if name := _PATH.fullmatch(path):
                file = _File(int(name["time"]), path, entry.rpartition(" ")[2])
                for scope in {None, name["round"]}:
                    self._files[name["kind"], scope].append(file)
                self._latest = max(self._latest, file.time)

    def count(self, kind: type[Event], round_id: str | None = None) -> int:
        return len(self._files[_label(kind), round_id])

    def all(self, kind: type[E], round_id: str | None = None) -> list[E]:
        """Oldest first."""
        return self._load(kind, sorted(self._files[_label(kind), round_id]))

    def last(self, kind: type[E], round_id: str | None = None) -> E | None:
        return next(iter(self._load(kind, sorted(self._files[_label(kind), round_id])[-1:])), None)

    def append(self, events: Sequence[Event], message: str, moves: Sequence[Move] = ()) -> None:
        """Add the events and move the branches, in one transaction."""
        files = {}
        # Never behind an earlier event, whatever this machine's clock says.
        for moment, event in enumerate(events, max(time.time_ns() // 1000, self._latest + 1)):
            content = event.model_dump_json().encode() + b"\n"
            folder = f"rounds/{event.round_id}" if isinstance(event, RoundEvent) else "shared"
            files[f"{folder}/{moment}-{_label(type(event))}-{hashlib.sha256(content).hexdigest()[:8]}.json"] = content
        commit = self.repository.commit([self._tip] if self._tip else [], files, message)
        self.repository.move([*moves, Move(BRANCH, commit, self._tip)])
        self.reload()

    def _load(self, kind: type[E], files: list[_File]) -> list[E]:
        unread = [file for file in files if file.path not in self._events]
        for file, content in zip(unread, self.repository.blobs([file.blob for file in unread]), strict=True):
            self._events[file.path] = _parse(kind, content, f"{BRANCH}:{file.path}")
        return [cast(E, self._events[file.path]) for file in files]


def _label(kind: type[Event]) -> str:
    return kind.__name__.lower()


def _parse(kind: type[E], content: bytes, name: str) -> E:
    version = re.match(rb'\s*\{\s*"format":\s*(\d+)', content)
    if version and int(version[1]) > FORMAT:
        raise SkillrlError(f"{name} has format {int(version[1])}, and this skillrl reads {FORMAT}. Upgrade skillrl.")
    try:
        return kind.model_validate_json(content)
    except ValidationError as error:
        raise SkillrlError(f"{name} is damaged ({explain(error)}). Restore it from git history.") from error
