"""The edits that the optimizer may choose from. The grammar is made of their spellings."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from rapidfuzz.distance import Prefix

from skillrl.agents.rules import Rule, evaluate, read_rules
from skillrl.agents.whitelist import Whitelist, admit
from skillrl.document.actions import Action, Edit
from skillrl.document.model import Block, Document
from skillrl.errors import Refused

_STEP_FRACTIONS = (-1, -0.75, -0.5, -0.25, 0.25, 0.5, 0.75, 1)
_NUMBER_FACTORS = (0.5, 0.8, 1.2, 1.5)
_TEXT_KINDS = ("paragraph", "list_item", "table_row")
# Code, links, dates and years hold numbers that are names, not quantities.
_NOT_QUANTITIES = re.compile(rb"`[^`]*`|\]\([^)]*\)|\w+://\S+|\b\d+(?:[-/]\d+){2,}\b|(?<![$\d])(?:19|20)\d\d\b")


@dataclass(frozen=True)
class Option:
    spelling: str  # what the model writes to choose it
    edit: Edit
    topic: str  # the warm start spreads evenly over topics, then within each
    setting: Mapping[str, float] | None = None  # the parameters that the rules would then give
    open_ended: bool = False  # the model goes on to write the content


def rule_options(
    document: Document, blocks: Sequence[Block], whitelist: Whitelist, state: Mapping[str, float]
) -> list[Option]:
    """One edit for each setting that changing, removing or adding a rule in these blocks can reach.

    The spelling starts with the effect, so that what is learned about it holds when the wording changes.
    """
    rules = [rule for rule in read_rules(document, whitelist) if rule.parameter in whitelist]
    current = {name: limits.default for name, limits in whitelist.items()} | evaluate(rules, whitelist, state)
    options: dict[str, Option] = {}
    for edit, changed_rules in _rule_edits(document, rules, blocks, whitelist, current):
        try:
            after = admit(evaluate(changed_rules, whitelist, state), whitelist, current)
        except Refused:
            continue
        moved = [name for name in whitelist if after[name] != current[name]]
        if moved:
            options.setdefault(_effect(current, after), Option(spell(edit, current, after), edit, moved[0], after))
    return list(options.values())


def _effect(before: Mapping[str, float], after: Mapping[str, float]) -> str:
    moved = (name for name in after if after[name] != before.get(name, after[name]))
    return ", ".join(f"{name} {'up' if after[name] > before[name] else 'down'} to {after[name]:.4g}" for name in moved)


def spell(edit: Edit, before: Mapping[str, float], after: Mapping[str, float]) -> str:
    """What the model writes to make an edit."""
    if effect := _effect(before, after):
        return f"{effect}; {edit}\n"
    return f"{_opening(edit)} {edit.content}\n" if edit.content else f"{edit.location} {edit.action}\n"


def _opening(edit: Edit) -> str:
    return f"{edit.location} {edit.action}:"


def _rule_edits(
    document: Document, rules: list[Rule], blocks: Sequence[Block], whitelist: Whitelist, current: Mapping[str, float]
) -> Iterator[tuple[Edit, list[Rule]]]:
    """Each edit with the rules that it would leave. The simplest way to an effect comes first."""
    numbers = {block.start: block for block in blocks if block.kind == "number"}
    editable = [rule for rule in rules if rule.offset in numbers]
    yield from _deletions(rules, [rule for rule in editable if rule.verb != "set"])
    for rule in editable:
        limits = whitelist[rule.parameter]
        per_unit = abs(rule.unit) * (abs(current[rule.parameter]) if rule.verb == "scale" else 1)
        whole = rule.verb == "scale" or (abs(rule.unit) == 1 and _counts_things(whitelist, rule.parameter))
        bounds = (limits.min / rule.unit, limits.max / rule.unit) if rule.verb == "set" else (0, float("inf"))
        for text in _nearby(rule.written, limits.step / per_unit, whole, *bounds) if per_unit else ():
            changed = [replace(other, written=float(text)) if other is rule else other for other in rules]
            number = numbers[rule.offset]
            yield Edit(number.address, "replace", _padded_like(document.text(number), text)), changed
    # A setting's sentence often says why, so it goes only where no new number would do.
    yield from _deletions(rules, [rule for rule in editable if rule.verb == "set"])
    places = [block for block in blocks if block.kind == "section"]
    for name, limits in whitelist.items():
        if not places or any(r.parameter == name and r.verb == "set" and not r.conditions for r in rules):
            continue
        kin = [rule for rule in reversed(editable) if rule.block.kind == "list_item" and not rule.conditions]
        place = max(kin, key=lambda rule: Prefix.similarity(rule.parameter, name)).block if kin else places[-1]
        action: Action = "insert_after" if kin else "append"
        for text in _nearby(limits.default, limits.step, _counts_things(whitelist, name), limits.min, limits.max):
            added = Rule(place, name, "set", float(text), 1, place.end)
            edit = Edit(place.address, action, f"{'' if kin else '- '}Set `{name}` to {text}.")
            yield edit, sorted([*rules, added], key=lambda rule: rule.offset)


def _deletions(rules: list[Rule], unwanted: list[Rule]) -> Iterator[tuple[Edit, list[Rule]]]:
    for block in dict.fromkeys(rule.block for rule in unwanted):
        yield Edit(block.address, "delete"), [rule for rule in rules if not block.start <= rule.offset < block.end]


def _counts_things(whitelist: Whitelist, name: str) -> bool:
    limits = whitelist[name]
    return limits.max - limits.min > 3 and all(
        v % 1 == 0 for v in (limits.min, limits.max, limits.default, limits.max_step or 0)
    )


def _nearby(value: float, step: float, whole: bool, low: float, high: float) -> list[str]:
    """Round numbers up to one step away, as a person would write them."""
    decimals = 0 if whole and step >= 1 else next(d for d in range(16) if step * 10**d >= 4 or d == 15)
    unit = 10.0**-decimals
    moves = (int(step * fraction / unit * (1 + 1e-9)) * unit for fraction in _STEP_FRACTIONS)
    return list(dict.fromkeys(_plain(min(max(value + move, low), high)) for move in moves))


def _padded_like(old: str, new: str) -> str:
    """1.1 becomes 1.10 where it replaces 1.00."""
    decimals = len(old.partition(".")[2])
    return f"{float(new):.{decimals}f}" if len(new.partition(".")[2]) < decimals else new


def _plain(value: float) -> str:
    return f"{round(value, 12) + 0.0:.12f}".rstrip("0").rstrip(".") if abs(value) < 1e3 else f"{value:.12g}"


def text_options(document: Document, blocks: Sequence[Block]) -> list[Option]:
    """Changes to quantities in the text, and deletions."""
    options = []
    for index, block in enumerate(blocks):
        if block.kind not in _TEXT_KINDS:
            continue
        deletion = Edit(block.address, "delete")
        options.append(Option(spell(deletion, {}, {}), deletion, "delete"))
        names = [match.span() for match in _NOT_QUANTITIES.finditer(document.data, block.start, block.end)]
        for number in blocks[index + 1 :]:
            if number.kind != "number" or not number.address.startswith(f"{block.address}:"):
                break
            if not any(start <= number.start < end for start, end in names):
                for text in _rescaled(document.text(number), document.data.startswith(b"%", number.end)):
                    edit = Edit(number.address, "replace", text)
                    options.append(Option(spell(edit, {}, {}), edit, "number"))
    return options


def _rescaled(written: str, is_percentage: bool) -> list[str]:
    value = float(written.replace(",", ""))
    form = f"{',' * (',' in written)}.{len(written.partition('.')[2])}f"
    limit = 100 if is_percentage and value <= 100 else float("inf")
    texts = (format(value * factor, form) for factor in _NUMBER_FACTORS if value * factor <= limit)
    return [text for text in dict.fromkeys(texts) if float(text.replace(",", "")) not in (0, value)]


def prose_options(blocks: Sequence[Block]) -> list[Option]:
    """Places where the model may write a line of its own."""
    actions: dict[str, tuple[Action, ...]] = {
        "section": ("append",),
        "paragraph": ("replace", "append"),
        "list_item": ("replace", "insert_after"),
    }
    edits = (Edit(block.address, action) for block in blocks for action in actions.get(block.kind, ()))
    return [Option(_opening(edit), edit, "prose", open_ended=True) for edit in edits]
