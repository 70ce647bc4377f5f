"""Git through its plumbing commands, which leave the working tree and the index alone."""

import os
import subprocess
from collections.abc import Container, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from skillrl.errors import SkillrlError

_FALLBACK_IDENTITY = "skillrl <skillrl@localhost>"
_SCRATCH = "refs/skillrl-scratch"
_REGULAR_FILE = "100644"
_DURABLE = ("-c", "core.fsync=committed")


class GitError(SkillrlError):
    pass


class Repository:
    def __init__(self, root: Path) -> None:
        self.root = root

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        top = cls(folder).maybe("rev-parse", "--show-toplevel")
        if not top:
            raise SkillrlError(f"{folder} is not inside a git repository. Run `git init` and commit the skill.")
        return cls(Path(top))

    def output(self, *arguments: str, stdin: bytes = b"", fine: Container[int] = (0,)) -> bytes:
        try:
            done = subprocess.run(["git", *_DURABLE, *arguments], cwd=self.root, input=stdin, capture_output=True)
        except FileNotFoundError as error:
            raise SkillrlError("git was not found. Install it and put it on the PATH.") from error
        if done.returncode not in fine:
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
    def _committer(self) -> str:
        configured = self.maybe("var", "GIT_COMMITTER_IDENT")
        return configured.rsplit(" ", 2)[0] if configured else _FALLBACK_IDENTITY

    def resolve(self, revision: str) -> str | None:
        return self.maybe("rev-parse", "--quiet", "--verify", "--end-of-options", revision)

    def tip(self, branch: str) -> str | None:
        return self.resolve(f"refs/heads/{branch}")

    def refs(self, prefix: str) -> dict[str, str]:
        """skillrl's own branches under `refs/heads/` or another prefix, by their short names."""
        lines = self.run(
            "for-each-ref", "--format=%(refname) %(objectname)", f"{prefix}skillrl", f"{prefix}skillrl-state"
        )
        return dict(line.removeprefix(prefix).split() for line in lines.splitlines())

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.maybe("merge-base", "--is-ancestor", ancestor, commit) is not None

    def merged_tree(self, ours: str, theirs: str) -> str:
        """A file that conflicts is left with markers, for the caller to write over."""
        merge = ("merge-tree", "--write-tree", "--allow-unrelated-histories", ours, theirs)
        printed = self.output("-c", "merge.renames=false", *merge, fine=(0, 1))
        return printed.split()[0].decode()

    def checked_out(self) -> set[str]:
        lines = self.run("worktree", "list", "--porcelain").splitlines()
        return {line.removeprefix("branch refs/heads/") for line in lines if line.startswith("branch ")}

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
        start = base or next(iter(parents), None)
        listed = self.fields("ls-tree", "-z", "--full-tree", start, "--", *files) if start and len(files) == 1 else []
        mode = listed[0].split()[0] if listed else _REGULAR_FILE
        lines = [f"commit {_SCRATCH}", "mark :1", f"committer {self._committer} now"]
        stream = [*map(os.fsencode, lines), _data(os.fsencode(f"{message}\n"))]
        stream += [f"{'merge' if n else 'from'} {parent}".encode() for n, parent in enumerate(parents)]
        if base:
            stream.append(f'M 040000 {self.resolve(f"{base}^{{tree}}")} ""'.encode())
        for path, content in files.items():
            quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
            stream += [f'M {mode} inline "{quoted}"'.encode(), _data(content)]
        # The scratch ref is reset before git would write it.
        stream += [b"", b"get-mark :1", f"reset {_SCRATCH}".encode(), b"", b"done", b""]
        return self.run("fast-import", "--quiet", "--done", "--date-format=now", stdin=b"\n".join(stream))


def _data(content: bytes) -> bytes:
    return b"data %d\n%b" % (len(content), content)
