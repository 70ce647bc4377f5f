"""What no edit may break: the blocks around it, the front matter, and the Agent Skills format."""

import re
from pathlib import Path
from typing import Any

from skillrl.document.model import Document
from skillrl.errors import Refused

_SKILL_FIELDS = {"name", "description", "license", "compatibility", "metadata", "allowed-tools"}


def check_structure(old: Document, new: Document, start: int, end: int) -> None:
    """Refuse an edit of bytes `start` to `end` that changed the meaning of bytes outside them."""
    if new.open_fences > old.open_fences:
        raise Refused("that would leave a code fence open. Close it in the content.")
    shift = len(new.data) - len(old.data)
    survivors = {(block.kind, block.start, block.depth) for block in new.structure}
    for block in old.structure:
        if block.kind == "section" or start <= block.start < end:
            continue
        moved_to = block.start + shift * (block.start >= end)
        if (block.kind, moved_to, block.depth) not in survivors:
            raise Refused(
                f"that would break the {block.kind} at {block.address} (line {old.line_number(block.start)}). "
                "Keep the content self-contained, or edit both together."
            )
    if old.bytes_of(old.parts[0]) != new.bytes_of(new.parts[0]):
        _check_front_matter(old, new)


def front_matter_values(document: Document) -> dict[Any, Any] | None:
    """The front matter as YAML reads it, for checks only; None where it is not a valid mapping."""
    import yaml

    inner = document.bytes_of(document.parts[0].section).splitlines(keepends=True)[1:-1]
    try:
        values = yaml.load(b"".join(inner), yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError):
        return None
    return values if isinstance(values, dict) else None


def _check_front_matter(old: Document, new: Document) -> None:
    before, after = front_matter_values(old), front_matter_values(new)
    if before is None:
        return
    if after is None:
        raise Refused("the front matter would no longer be valid YAML. Put the value in quotes.")
    path = Path(old.name)
    if path.name == "SKILL.md":
        folder = path.absolute().parent.name
        broken = _skill_rules_broken(after, folder) - _skill_rules_broken(before, folder)
        if broken:
            raise Refused(f"the Agent Skills format needs {min(broken)}.")


def _skill_rules_broken(fields: dict[Any, Any], folder: str) -> set[str]:
    def fits(key: str, limit: int) -> bool:
        return isinstance(fields.get(key), str) and 0 < len(fields[key].strip()) <= limit

    name = str(fields.get("name", ""))
    rules = {
        "a name of at most 64 lower-case letters, digits and single hyphens": (
            fits("name", 64) and name == name.lower() and re.fullmatch(r"[^\W_]+(-[^\W_]+)*", name)
        ),
        "the name to match the skill's folder": name == folder,
        "a description of 1 to 1,024 characters": fits("description", 1024),
        "a compatibility of 1 to 500 characters": "compatibility" not in fields or fits("compatibility", 500),
        "fields of your own to go under `metadata`": fields.keys() <= _SKILL_FIELDS,
    }
    return {rule for rule, holds in rules.items() if not holds}
