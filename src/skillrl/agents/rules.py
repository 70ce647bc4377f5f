"""The embedded agent: a deterministic reader of the rules in a skill."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from skillrl.agents.whitelist import Whitelist
from skillrl.document.model import NUMBER, Block, Document, Tile

Verb = Literal["set", "scale", "shift", "cap", "floor"]
_STAGE = {"set": 0, "scale": 1, "shift": 1, "floor": 2, "cap": 2}

_NAME = rb"\**`(?P<name>[\w.@/-]+)`\**"
_VALUE = rb"[*`$+]*(?P<value>%b)(?P<percent> ?%%)?" % NUMBER.pattern
_UP, _DOWN = rb"raise|increase|boost", rb"lower|reduce|decrease|cut"
_ABOVE = rb"above|over|greater than|more than|higher than"
_BELOW = rb"below|under|less than|lower than"
_NEGATION = rb"(?:never|not|n't|n\xe2\x80\x99t)"


def _pattern(template: bytes) -> re.Pattern[bytes]:
    """NAME is a parameter in backticks, which a few words may surround; VALUE is a number."""
    words = rb"(?:[a-z'-]+\s+){0,4}?"
    spaced = template.replace(b" ", rb"\s+").replace(b"...", words)
    return re.compile(spaced.replace(b"NAME", _NAME).replace(b"VALUE", _VALUE), re.IGNORECASE)


# (pattern, verb, sign). Of two matches on one number, the earlier pattern counts.
_PHRASES: list[tuple[re.Pattern[bytes], Verb, int]] = [
    (_pattern(rb"%b (?:let|set|raise) NAME (?:go |rise )?(?:exceed|%b) VALUE" % (_NEGATION, _ABOVE)), "cap", 1),
    (_pattern(rb"%b (?:let|set|lower) NAME (?:go |fall |drop )?(?:%b) VALUE" % (_NEGATION, _BELOW)), "floor", 1),
    (_pattern(rb"NAME (?:must|should|may) (?:not|never) (?:exceed|(?:go|be) (?:%b)) VALUE" % _ABOVE), "cap", 1),
    (_pattern(rb"\b(?:cap|limit) ...NAME ...(?:at|to) VALUE"), "cap", 1),
    (_pattern(rb"\bkeep ...NAME (?:at or below|at most|%b) VALUE" % _BELOW), "cap", 1),
    (_pattern(rb"\bkeep ...NAME (?:at or above|at least|%b) VALUE" % _ABOVE), "floor", 1),
    (_pattern(rb"\b(?:%b) ...NAME ...by VALUE" % _UP), "shift", 1),
    (_pattern(rb"\b(?:%b) ...NAME ...by VALUE" % _DOWN), "shift", -1),
    (_pattern(rb"\b(?:set|keep|hold|%b|%b) ...NAME ...(?:to|at) VALUE" % (_UP, _DOWN)), "set", 1),
]
_ASSIGNMENT = _pattern(rb"NAME\s*[:=]\s*VALUE")
_CELL_NAME = re.compile(rb"\s*[*`]*(?P<name>[\w./-]+)[*`]*\s*")
_CELL_VALUE = re.compile(rb"\s*%b[*`x]*\s*" % _VALUE)
_CONDITION = _pattern(
    rb"NAME (?:(?:is|falls|drops|rises|goes|stays|was) )?(?:(?P<below>%b|<)|%b|exceeds|>) VALUE" % (_BELOW, _ABOVE)
)
_CONDITIONAL = re.compile(rb"\b(?:if|when|whenever|unless|while)\b", re.IGNORECASE)
_FORBIDS = re.compile(_NEGATION + rb"\s+(?:ever\s+)?$", re.IGNORECASE)
_SENTENCE = re.compile(rb".+?(?:[.!?](?=\s)|\Z)", re.DOTALL)
_COMMENT = re.compile(rb"<!--.*?-->|~~.*?~~", re.DOTALL)


@dataclass(frozen=True)
class Condition:
    metric: str
    below: bool
    threshold: float

    def holds(self, state: Mapping[str, float]) -> bool:
        value = state[self.metric]
        return value < self.threshold if self.below else value > self.threshold


@dataclass(frozen=True)
class Rule:
    block: Block
    parameter: str
    verb: Verb
    written: float  # the number as the document has it
    unit: float  # what one of that number means: its sign, and a hundredth for a percentage
    offset: int  # where the number starts
    conditions: tuple[Condition, ...] = ()
    needs_all: bool = True
    inverted: bool = False

    def applies(self, state: Mapping[str, float]) -> bool:
        if any(condition.metric not in state for condition in self.conditions):
            return False
        held = [condition.holds(state) for condition in self.conditions]
        return not held or (all(held) if self.needs_all else any(held)) != self.inverted

    def apply(self, value: float) -> float:
        amount = self.written * self.unit
        return {
            "set": amount,
            "scale": value + abs(value) * amount,
            "shift": value + amount,
            "cap": min(value, amount),
            "floor": max(value, amount),
        }[self.verb]


def evaluate(rules: Iterable[Rule], whitelist: Whitelist, state: Mapping[str, float]) -> dict[str, float]:
    """Settings first, then relative changes, then caps and floors; each kind in document order."""
    values: dict[str, float] = {}
    for rule in sorted(rules, key=lambda rule: _STAGE[rule.verb]):
        if rule.applies(state):
            default = whitelist[rule.parameter].default if rule.parameter in whitelist else 0.0
            values[rule.parameter] = float(f"{rule.apply(values.get(rule.parameter, default)):.12g}")
    return values


def read_rules(document: Document, whitelist: Whitelist) -> list[Rule]:
    rules: list[Rule] = []
    value_column = None
    for tile in (tile for part in document.parts for tile in part.tiles):
        text = _COMMENT.sub(lambda match: b" " * len(match[0]), document.bytes_of(tile))
        if tile.block.kind == "table":
            headers = [cell[0].strip().lower() for cell in _cells(text.splitlines()[0])]
            value_column = next((n for n, h in enumerate(headers) if h in (b"value", b"setting")), None)
        if tile.block.kind == "table_row" and (row := _row_rule(tile, text, whitelist, value_column)):
            rules.append(row)
        elif tile.block.kind in ("paragraph", "list_item", "table_row") and b"`" in text:
            for sentence in _SENTENCE.finditer(text):
                rules += _sentence_rules(tile.block, sentence[0], tile.start + sentence.start(), whitelist)
    return rules


def _cells(row: bytes) -> list[re.Match[bytes]]:
    return list(re.finditer(rb"[^|]+", row.rstrip()))[row[:1].isspace() and row.lstrip().startswith(b"|") :]


def _number(match: re.Match[bytes]) -> tuple[float, float]:
    return float(match["value"].replace(b",", b"")), 0.01 if match["percent"] else 1.0


def _row_rule(tile: Tile, text: bytes, whitelist: Whitelist, value_column: int | None) -> Rule | None:
    """A whitelisted name alone in a cell is set to the `Value` column, or else to the next number."""
    cells = _cells(text)
    for index, cell in enumerate(cells):
        named = _CELL_NAME.fullmatch(cell[0])
        if not named or named["name"].decode() not in whitelist:
            continue
        for other in cells[index + 1 :] if value_column is None else cells[value_column : value_column + 1]:
            if value := _CELL_VALUE.fullmatch(other[0]):
                offset = tile.start + other.start() + value.start("value")
                return Rule(tile.block, named["name"].decode(), "set", *_number(value), offset)
    return None


def _sentence_rules(block: Block, sentence: bytes, start: int, whitelist: Whitelist) -> Iterator[Rule]:
    found: dict[int, tuple[re.Match[bytes], Verb, int]] = {}
    for pattern, verb, sign in _PHRASES:
        for match in pattern.finditer(sentence):
            found.setdefault(match.start("value"), (match, verb, sign))
    for match in _ASSIGNMENT.finditer(sentence):
        if match["name"].decode() in whitelist:
            found.setdefault(match.start("value"), (match, "set", 1))
    conditions: list[Condition] = []
    if keyword := _CONDITIONAL.search(sentence):
        for match in _CONDITION.finditer(sentence, keyword.end()):
            if match.start("value") not in found:
                threshold, unit = _number(match)
                conditions.append(Condition(match["name"].decode().lower(), bool(match["below"]), threshold * unit))
        if not conditions:
            return  # a condition that cannot be checked never holds
    needs_all = not re.search(rb"\bor\s+`", sentence)
    inverted = keyword is not None and keyword[0].lower() == b"unless"
    for offset, (match, verb, sign) in sorted(found.items()):
        if _FORBIDS.search(sentence, max(0, match.start() - 20), match.start()):
            continue
        written, unit = _number(match)
        verb = "scale" if verb == "shift" and match["percent"] else verb
        name = match["name"].decode()
        yield Rule(block, name, verb, written, sign * unit, start + offset, tuple(conditions), needs_all, inverted)
