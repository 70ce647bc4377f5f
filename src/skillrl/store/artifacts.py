"""Weights, kept outside git and named by the hash of their content."""

import hashlib
import uuid
from collections.abc import Collection, Mapping
from posixpath import basename

import fsspec

from skillrl.errors import SkillrlError


class ArtifactStore:
    def __init__(self, url: str) -> None:
        try:
            self._filesystem, self.root = fsspec.core.url_to_fs(url)
        except (ImportError, ValueError) as error:
            raise SkillrlError(f"skillrl.yaml: artifacts: {error}") from error

    def put(self, files: Mapping[str, bytes]) -> str:
        digest = _digest(files)
        folder = f"{self.root}/{digest}"
        self._filesystem.makedirs(folder, exist_ok=True)
        for name, content in files.items():
            # Written beside the folder first, so that a crash cannot spoil a copy that is already there.
            partial = f"{self.root}/partial-{uuid.uuid4().hex}"
            self._filesystem.pipe_file(partial, content)
            self._filesystem.mv(partial, f"{folder}/{name}")
        return digest

    def get(self, digest: str) -> dict[str, bytes] | None:
        """None if it is missing or damaged."""
        paths = self._filesystem.find(f"{self.root}/{digest}")
        files = {basename(path): self._filesystem.cat_file(path) for path in paths}
        return files if _digest(files) == digest else None

    def discard(self, digests: Collection[str]) -> None:
        for path in self._filesystem.glob(f"{self.root}/*"):
            if basename(path) in digests:
                self._filesystem.rm(path, recursive=True)


def _digest(files: Mapping[str, bytes]) -> str:
    listing = "".join(f"{hashlib.sha256(files[name]).hexdigest()} {name}\n" for name in sorted(files))
    return hashlib.sha256(listing.encode()).hexdigest()[:32]
