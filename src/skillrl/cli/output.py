"""Results on standard output: JSON, or plain aligned columns."""

import json
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer

from skillrl.terminal import printable, say

Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
RoundNumber = Annotated[int | None, typer.Option("--round", help="The round's number.")]


def print_json(value: object) -> None:
    print(json.dumps(value, allow_nan=False))


def show(text: str = "") -> None:
    print(printable(text))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The last column takes what room it needs."""
    cells = [[printable(str(cell)).replace("\n", " ") for cell in row] for row in [header, *rows]]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header) - 1)]
    print("\n".join("  ".join([*map(str.ljust, row, widths), row[-1]]).rstrip() for row in cells))


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"Note: {warning}")


def percent(lift: float | None) -> str:
    if lift is None:
        return "-"
    return f"{lift:+.3%}" if 0 < abs(lift) < 0.001 else f"{lift:+.2%}"


def span(interval: Sequence[float] | None) -> str:
    return " to ".join(map(percent, interval)) if interval else "-"
