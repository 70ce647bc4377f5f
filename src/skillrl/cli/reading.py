"""Commands that only read the ledger: status, log and blame."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from skillrl.cli.output import Json, percent, print_json, show, show_table

_ROUNDS_SHOWN = 10


def status(as_json: Json = False) -> None:
    """Show each skill's rounds, and the next thing to do.

    Example: skillrl status
    """
    from skillrl.loop.status import status
    from skillrl.loop.workspace import Workspace

    report = status(Workspace())
    if as_json:
        return print_json(report)
    for skill in report["skills"]:
        show(f"{skill['path']}: " + (f"best is {skill['best']['branch']}" if skill["rounds"] else "no rounds yet"))
        if latest := skill["rounds"][-_ROUNDS_SHOWN:]:
            rows = ((f"  {r['round']}", r["state"], r["arms"], ", ".join(r["promoted"])) for r in latest)
            show_table(["  round", "state", "arms", "promoted"], rows)
    show(f"Next: {report['next']}")


def log(
    file: Annotated[Path | None, typer.Argument(help="By default, every skill.")] = None,
    section: Annotated[str | None, typer.Option(help="Only edits in this section.")] = None,
    outcome: Annotated[Literal["pending", "rejected", "promoted", "reverted"] | None, typer.Option()] = None,
    as_json: Json = False,
) -> None:
    """List the edits that were tried, as last decided.

    Example: skillrl log --section ad-load --outcome promoted
    """
    from skillrl.loop.attribution import log
    from skillrl.loop.workspace import Workspace

    space = Workspace()
    entries = log(space, space.relative(file) if file else None, section, outcome)
    if as_json:
        return print_json(entries)
    rows = ((e["round"], e["arm"], e["outcome"], percent(e["lift"]), e["source"] or "-", e["summary"]) for e in entries)
    show_table(["round", "arm", "outcome", "lift", "source", "change"], rows)


def blame(file: Path, as_json: Json = False) -> None:
    """Show the best version, with the edit and the lift behind each line.

    Example: skillrl blame skills/bid.md
    """
    from skillrl.loop.attribution import blame
    from skillrl.loop.workspace import Workspace

    space = Workspace()
    lines = blame(space, space.relative(file))
    if as_json:
        return print_json(list(map(asdict, lines)))
    credits = (f"r{line.round}-{line.arm} {percent(line.lift)} {line.source}" if line.arm else "" for line in lines)
    show_table(["edit", "line", "text"], ((c, line.line, line.text) for c, line in zip(credits, lines, strict=True)))
