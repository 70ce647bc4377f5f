"""Git through its plumbing commands, which leave the working tree and the index alone."""

import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from skillrl.errors import SkillrlError

_FALLBACK_IDENTITY = ("-c", "user.name=skillrl", "-c", "user.email=skillrl@localhost")
_REGULAR_FILE = "100644"


class GitError(SkillrlError):
    pass


@dataclass(frozen=True)
class Move:
    """Point a branch at `new`, provided that it is still at `old` (None: it must not exist)."""

    branch: str
    new: str
    old: str | None = None


class Repository:
    def __init__(self, root: Path) -> None:
        self.root = root

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        top = cls(folder).maybe("rev-parse", "--show-toplevel")
        if not top:
            raise SkillrlError(f"{folder} is not inside a git repository. Run `git init` and commit the skill.")
        return cls(Path(top))

    def output(self, *arguments: str, stdin: bytes = b"") -> bytes:
        try:
            done = subprocess.run(["git", *arguments], cwd=self.root, input=stdin, capture_output=True)
        except FileNotFoundError as error:
            raise SkillrlError("git was not found. Install it and put it on the PATH.") from error
        if done.returncode:
            complaint = (done.stderr or done.stdout).decode(errors="replace").strip()
            raise GitError(f"git failed: {complaint}")
        return done.stdout

    def run(self, *arguments: str, stdin: bytes = b"") -> str:
        return self.output(*arguments, stdin=stdin).decode(errors="surrogateescape").removesuffix("\n")

    def maybe(self, *arguments: str) -> str | None:
        """For questions that git answers with its exit status."""
        try:
            return self.run(*arguments)
        except GitError:
            return None

    def fields(self, *arguments: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return self.run(*arguments).split("\0")[:-1]

    @cached_property
    def private_folder(self) -> Path:
        """Shared by linked worktrees, and never seen by `git status`."""
        return (self.root / self.run("rev-parse", "--git-common-dir") / "skillrl").resolve()

    @cached_property
    def identity(self) -> tuple[str, ...]:
        return () if self.maybe("var", "GIT_COMMITTER_IDENT") else _FALLBACK_IDENTITY

    def resolve(self, revision: str) -> str | None:
        return self.maybe("rev-parse", "--quiet", "--verify", "--end-of-options", revision)

    def tip(self, branch: str) -> str | None:
        return self.resolve(f"refs/heads/{branch}")

    def current_branch(self) -> str | None:
        return self.run("branch", "--show-current") or None

    def read(self, commit: str, path: str) -> bytes | None:
        blob = self.resolve(f"{commit}:{path}")
        return self.blobs([blob])[0] if blob else None

    def blobs(self, ids: Sequence[str]) -> list[bytes]:
        if not ids:
            return []
        stream = self.output("cat-file", "--batch", stdin="".join(f"{id}\n" for id in ids).encode())
        contents, offset = [], 0
        for _ in ids:
            start = stream.index(b"\n", offset) + 1
            header = stream[offset:start].split()
            if header[-1] == b"missing":
                raise GitError(f"git has no object {header[0].decode()}. Fetch the skillrl branches.")
            contents.append(stream[start : start + int(header[2])])
            offset = start + int(header[2]) + 1
        return contents

    def commit(self, parents: Sequence[str], files: Mapping[str, bytes], message: str, base: str | None = None) -> str:
        """A commit with the tree of `base` (the first parent by default) and `files` written over it."""
        tree = self._write_tree(base or next(iter(parents), None), files)
        links = [argument for parent in parents for argument in ("-p", parent)]
        return self.run(*self.identity, "commit-tree", tree, *links, stdin=message.encode() + b"\n")

    def _write_tree(self, base: str | None, files: Mapping[str, bytes]) -> str:
        listing = self.fields("ls-tree", "-z", "--full-tree", base) if base else []
        entries = {name: entry.split() for entry, name in (line.split("\t", 1) for line in listing)}
        folders: dict[str, dict[str, bytes]] = {}
        for path, content in files.items():
            name, _, below = path.partition("/")
            if below:
                folders.setdefault(name, {})[below] = content
            else:
                mode = entries[name][0] if name in entries else _REGULAR_FILE
                entries[name] = [mode, "blob", self.run("hash-object", "-w", "--stdin", stdin=content)]
        for name, inside in folders.items():
            subtree = entries[name][2] if name in entries else None
            entries[name] = ["040000", "tree", self._write_tree(subtree, inside)]
        lines = "".join(f"{' '.join(entry)}\t{name}\0" for name, entry in entries.items())
        return self.run("mktree", "-z", "--missing", stdin=lines.encode(errors="surrogateescape"))

    def move(self, moves: Sequence[Move]) -> None:
        """Move all the branches, or none."""
        checked_out = self.run("worktree", "list", "--porcelain").splitlines()
        commands = []
        for move in moves:
            ref = f"refs/heads/{move.branch}"
            if f"branch {ref}" in checked_out:
                raise SkillrlError(f"{move.branch} is checked out, and skillrl needs to move it. Switch away first.")
            commands.append(f"update {ref} {move.new} {move.old}" if move.old else f"create {ref} {move.new}")
        self.run("update-ref", "--stdin", stdin="\n".join(["start", *commands, "commit", ""]).encode())
