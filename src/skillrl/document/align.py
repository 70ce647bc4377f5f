"""Line up two sequences, and merge two sets of changes to one text."""

from collections.abc import Hashable, Sequence

from rapidfuzz.distance import Levenshtein

Range = tuple[int, int, int, int]


def differing_ranges(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Range]:
    """(old start, old end, new start, new end) of each stretch that differs."""
    ids: dict[Hashable, int] = {}
    left, right = ([ids.setdefault(item, len(ids)) for item in side] for side in (old, new))
    ranges: list[Range] = []
    # The hint makes the search banded, so a small change to a long text takes linear time.
    for step in Levenshtein.opcodes(left, right, score_hint=32):
        if step.tag == "equal":
            continue
        old_start, new_start = step.src_start, step.dest_start
        if ranges and ranges[-1][1] == old_start and ranges[-1][3] == new_start:
            old_start, _, new_start, _ = ranges.pop()
        ranges.append((old_start, step.src_end, new_start, step.dest_end))
    return ranges


class Conflict(Exception):
    def __init__(self, line: int) -> None:
        self.line = line


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes:
    """Three-way merge by line. Unlike git's, changes to neighbouring lines do not conflict."""
    lines = _lines(base)
    merged: list[bytes] = []
    done = 0
    for start, end, new in sorted(_hunks(lines, ours) | _hunks(lines, theirs)):
        if start < done:
            raise Conflict(start + 1)
        merged += [*lines[done:start], *new]
        done = end
    merged += lines[done:]
    # Either side may have added lines after a last line that had no line ending.
    newline = b"\r\n" if b"\r\n" in ours else b"\n"
    ended = (line if line.endswith((b"\n", b"\r")) else line + newline for line in merged[:-1])
    return b"".join([*ended, *merged[-1:]])


def _lines(text: bytes) -> list[bytes]:
    return text.splitlines(keepends=True)


def _hunks(base: list[bytes], changed: bytes) -> set[tuple[int, int, tuple[bytes, ...]]]:
    lines = _lines(changed)
    hunks: set[tuple[int, int, tuple[bytes, ...]]] = set()
    for old_start, old_end, new_start, new_end in differing_ranges(base, lines):
        new = lines[new_start:new_end]
        if len(new) == old_end - old_start:
            # Line by line, so that a change both sides made counts once even beside another.
            hunks |= {(n, n + 1, (line,)) for n, line in enumerate(new, old_start)}
        else:
            hunks.add((old_start, old_end, tuple(new)))
    return hunks
