"""One repository with its config, ledger and artifacts."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from skillrl.config import load_config
from skillrl.errors import SkillrlError
from skillrl.store.git import Repository
from skillrl.terminal import say

if TYPE_CHECKING:
    from skillrl.store.artifacts import ArtifactStore
    from skillrl.store.ledger import Ledger


class Workspace:
    def __init__(self, folder: Path = Path()) -> None:
        self.repository = Repository.around(folder.absolute())
        self.root = self.repository.root
        self.config = load_config(self.root)

    @cached_property
    def ledger(self) -> "Ledger":
        from skillrl.store.ledger import Ledger

        return Ledger(self.repository)

    @cached_property
    def artifacts(self) -> "ArtifactStore":
        from skillrl.store.artifacts import ArtifactStore

        place = self.config.artifacts or str(self.repository.private_folder / "artifacts")
        return ArtifactStore(place if "://" in place else str(self.root / Path(place).expanduser()))

    @contextmanager
    def writing(self) -> Iterator["Workspace"]:
        """Hold the repository's lock, so that what was read is still true when the result is written."""
        from filelock import FileLock, Timeout

        self.repository.private_folder.mkdir(exist_ok=True)
        lock = FileLock(self.repository.private_folder / "lock")
        try:
            lock.acquire(timeout=1)
        except Timeout:
            say("Waiting for another skillrl command in this repository to finish")
            lock.acquire()
        try:
            self.ledger.reload()
            yield self
        finally:
            lock.release()

    def relative(self, file: Path) -> str:
        """A path as git names it. A symbolic link stands for its target."""
        try:
            return file.resolve().relative_to(self.root.resolve()).as_posix()
        except ValueError:
            raise SkillrlError(
                f"{file} is outside the repository {self.root}. Run skillrl where the skill is."
            ) from None

    def skill_pathspecs(self) -> list[str]:
        """The configured patterns, and the targets of the symbolic links that they match."""
        patterns = [f":(glob){pattern}" for pattern in self.config.skills]
        entries = self.repository.fields("ls-files", "-z", "--stage", "--", *patterns) if patterns else []
        targets = ((self.root / entry.split("\t", 1)[1]).resolve() for entry in entries if entry.startswith("120000"))
        return patterns + [f":(literal){self.relative(t)}" for t in targets if t.is_relative_to(self.root.resolve())]

    def skills_in_play(self) -> list[str]:
        """The configured skills, and any other committed file that has had a round."""
        from skillrl.store.events import Round

        tried = dict.fromkeys(round.skill for round in self.ledger.all(Round))
        skills = list(dict.fromkeys(self.skills() + [p for p in tried if self.repository.resolve(f"HEAD:{p}")]))
        if not skills:
            raise SkillrlError("No committed file matches `skills` in skillrl.yaml. Name the skill, or set that key.")
        return skills

    def skills(self) -> list[str]:
        pathspecs = self.skill_pathspecs()
        tracked = self.repository.fields("ls-files", "-z", "--", *pathspecs) if pathspecs else []
        return [path for path in tracked if not (self.root / path).is_symlink()]
