"""Arms made of several edits: those that look best together, and a check on winners that were stacked."""

from collections.abc import Sequence
from contextlib import suppress

from skillrl.document.actions import Edit
from skillrl.document.align import Conflict, merge
from skillrl.document.edit import edit_between
from skillrl.errors import Refused
from skillrl.loop.arms import Lineup
from skillrl.loop.carry import carried
from skillrl.loop.experience import Experience
from skillrl.loop.rounds import headings, promotions_since
from skillrl.search.kernel import Change
from skillrl.search.screening import combine

_OPTIMISM = 1.0
_ON_SHORT_TERM_RESULTS = 1  # which may mislead


def add_combined_arms(experience: Experience, edits: Sequence[Edit], changes: Sequence[Change], count: int) -> None:
    """The first is the best guess. The others hedge it, by leaning towards what is still in doubt."""
    lineup, effects = experience.lineup, experience.effects
    if not effects.has_long_term_results:
        count = min(count, _ON_SHORT_TERM_RESULTS) * effects.is_informed
    for index in range(count):
        parts = combine(changes, effects, experience.effects_on_populations, _OPTIMISM * bool(index))
        if len(parts) < 2:
            return
        text = lineup.control.data
        for part in parts:
            with suppress(Conflict, Refused):
                text = merge(lineup.control.data, text, lineup.edited(edits[part]).data)
        with suppress(Refused):
            lineup.add(edit_between(lineup.control, text), "combined")
            effects.expect_results([Change(lineup.parameters, lineup.candidates[-1].parameters)])


def add_check(lineup: Lineup) -> None:
    """Winners that were promoted together have only been tested apart.

    This arm keeps the strongest and undoes the others. If they clash, it wins, and its promotion takes them back.
    """
    space, played = lineup.space, headings(lineup.space, lineup.control.name)
    stacked = promotions_since(space, played[-1]) if played and space.config.search.check_combinations else []
    if len(stacked) < 2:
        return
    strongest = max(stacked, key=lambda promotion: promotion[1].verdict.lift or 0)
    with suppress(Refused):
        text = lineup.control.data
        for round, move in (promotion for promotion in reversed(stacked) if promotion is not strongest):
            text = carried(space, text, round, move.verdict.arm, undo=True)
        lineup.add(edit_between(lineup.control, text), "check")
