"""The optimizer's prompt: the skill with its addresses, the whitelist, and what earlier edits did."""

from collections.abc import Callable, Mapping, Sequence

from skillrl.agents.whitelist import Whitelist
from skillrl.document.model import FRONT_MATTER, Document, Tile

_TASK = (
    "You improve a skill document for long-term reward, one small edit at a time. Brackets give each block's address."
)


def pages(document: Document, budget: int, count_tokens: Callable[[list[str]], list[int]]) -> list[list[Tile]]:
    """The skill's body in runs of blocks that fit the budget. A block larger than that is in none."""
    tiles = [tile for part in document.parts if part.section.address != FRONT_MATTER for tile in part.tiles]
    found: list[list[Tile]] = [[]]
    room = budget
    for tile, size in zip(tiles, count_tokens([_show(document, tile) for tile in tiles]), strict=True):
        if size > budget:
            continue
        if size > room:
            found.append([])
            room = budget
        found[-1].append(tile)
        room -= size
    return found


def _show(document: Document, tile: Tile, in_full: bool = False) -> str:
    block = tile.block
    label = block.section if block.kind in ("heading", "section") else block.address.rpartition(":")[2]
    return f"[{block.address if in_full else label}] {document.text(tile).strip()}\n"


def write_prompt(
    document: Document, page: Sequence[Tile], whitelist: Whitelist, lessons: Mapping[str, float], free_form: str = ""
) -> str:
    """What changes least comes first, so that the cache of the previous prompt serves as long as it can.

    A model that no grammar guides is told the reply's form in `free_form`, and is shown whole addresses.
    """
    sections = [f"{_TASK} {free_form or 'Reply with one edit, on one line.'}"]
    if whitelist:
        ranges = (f"{name} {limits.min:g}-{limits.max:g}" for name, limits in whitelist.items())
        sections.append(f"Parameters: {', '.join(ranges)}")
    continued = f"[{page[0].block.section}] (continued)\n" if page and page[0].block.kind != "heading" else ""
    sections.append(f"Skill:\n{continued}{''.join(_show(document, tile, bool(free_form)) for tile in page)}".strip())
    if lessons:
        sections.append("Earlier edits:\n" + "\n".join(f"{edit}: {lift:+.1%}" for edit, lift in lessons.items()))
    return "\n\n".join(sections)
