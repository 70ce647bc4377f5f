"""An edit of the wording as a vector: where it acts, how, and the sense that it adds or takes away."""

import zlib
from collections.abc import Sequence

import numpy as np

from skillrl.document.actions import Edit
from skillrl.document.embed import embed
from skillrl.document.model import Document
from skillrl.errors import Refused

_PLACES, _SENSE = 256, 384
SIZE = _PLACES + _SENSE
_LONGEST_TEXT = 600


def meanings(edits: Sequence[tuple[Document, Edit]], embedder: str | None) -> np.ndarray:
    vectors = np.zeros((len(edits), SIZE))
    texts: list[tuple[int, float, str]] = []
    for row, (document, edit) in enumerate(edits):
        try:
            block = document.find(edit.location)
        except Refused:
            continue
        old, size = document.text(block), 1.0
        if block.kind == "number":
            # Raising and lowering one number have opposite effects.
            was, now = (float(text.replace(",", "")) for text in (old, edit.content))
            size = 3 * (now - was) / (abs(now) + abs(was) or 1)
            old = document.text(document.find(block.address.rpartition(":")[0]))
            texts.append((row, 0.5 * size, old))
        else:
            texts += [(row, 0.7, edit.content), (row, -0.7 * (edit.action in ("replace", "delete")), old)]
        # By its words, since an address shifts when a neighbour comes or goes.
        place = f"{edit.action} {edit.location.rpartition(':')[2] * (block.kind == 'number')} {old}"
        for name, weight in ((place, 0.6), (f"{block.kind} {block.section} {edit.action}", 0.3), (edit.action, 0.2)):
            vectors[row, zlib.crc32(name.encode()) % _PLACES] += weight * size
    texts = [entry for entry in texts if entry[1] and entry[2].strip()]
    if not texts:
        return vectors
    senses = embed([text[:_LONGEST_TEXT] for _, _, text in texts], embedder)[:, :_SENSE]
    for (row, weight, _), sense in zip(texts, senses, strict=True):
        vectors[row, _PLACES : _PLACES + len(sense)] += weight * sense
    return vectors
