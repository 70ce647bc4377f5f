"""Results on standard output: JSON, or plain aligned columns."""

import json
import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from skillrl.terminal import printable, say

Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
OneSkill = Annotated[Path | None, typer.Argument(help="By default, every skill.")]
RoundNumber = Annotated[int | None, typer.Option("--round", help="The round's number.")]
_NARROWEST_COLUMN = 16


def print_json(value: object) -> None:
    print(json.dumps(value, allow_nan=False))


def show(text: str = "") -> None:
    print(printable(text))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In a pipe, one plain line for each row. On a terminal, the last column wraps and the header is bold."""
    cells = [[printable(str(cell)).replace("\n", " ") for cell in row] for row in [header, *rows]]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header) - 1)]
    lines = ["  ".join([*map(str.ljust, row, widths), row[-1]]).rstrip() for row in cells]
    if sys.stdout.isatty():
        width, indent = shutil.get_terminal_size().columns, sum(widths) + 2 * len(widths)
        if width - indent >= _NARROWEST_COLUMN:
            lines = [
                textwrap.fill(line, width, subsequent_indent=" " * indent, break_on_hyphens=False) for line in lines
            ]
        if not os.environ.get("NO_COLOR"):
            lines[0] = typer.style(lines[0], bold=True)
    print("\n".join(lines))


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"Note: {warning}")
