"""Fill a round with edits that the policy samples."""

from collections.abc import Iterator
from dataclasses import dataclass

from skillrl.document.model import Block, Tile
from skillrl.document.safety import protected_blocks
from skillrl.errors import Refused
from skillrl.loop.adapters import latest_adapter, model_name, open_policy, save_adapter
from skillrl.loop.arms import Lineup
from skillrl.loop.experience import Experience, gather_experience
from skillrl.loop.rounds import rounds_of
from skillrl.policy.grammar import build_grammar
from skillrl.policy.menu import Option, prose_options, rule_options, text_options
from skillrl.policy.model import Policy
from skillrl.policy.prompt import pages, write_prompt
from skillrl.policy.sampling import Sample, Sampler
from skillrl.policy.screening import screen
from skillrl.policy.warm_start import warm_start
from skillrl.store.events import Rollout, Round, Samples
from skillrl.terminal import say

_DRAWS = 6
_REFUSALS_PER_ARM = 4  # an agent call may cost money
_ROOM_FOR_THE_REPLY = 256


@dataclass(frozen=True)
class _View:
    """The part of the skill that the policy is shown, and what it may do there."""

    prompt: list[int]
    options: list[Option]


def add_sampled_arms(lineup: Lineup, count: int, round_id: str, new_adapter: bool) -> Samples:
    space, settings = lineup.space, lineup.space.config.optimizer
    adapter = None if new_adapter else latest_adapter(space)
    say(f"Optimizer: {model_name(space)}")
    policy = open_policy(space, adapter)
    experience = gather_experience(space, lineup.control.name, lineup.parameters)
    view = _choose_view(lineup, policy, experience, count)
    grammar = build_grammar(view.options, policy.encode([option.spelling for option in view.options]))
    if adapter is None:
        warm_start(policy, view.prompt, grammar, settings)
        adapter = save_adapter(space, policy)
    seed = settings.seed * 1_000_003 + space.ledger.count(Round)
    sampler = Sampler(policy, view.prompt, grammar, settings.temperature, seed)
    tested: list[Rollout] = []
    refused: list[Rollout] = []
    for sample in _offers(sampler, lineup, experience, count):
        try:
            lineup.add(sample.edit, must_move_parameters=_sets_parameters(lineup))
            tested.append(sample.rollout.model_copy(update={"arm": f"a{len(lineup.candidates)}"}))
        except Refused:
            refused.append(sample.rollout)
        if len(tested) == count or len(refused) > _REFUSALS_PER_ARM * count + 8:
            break
    return Samples(
        round_id=round_id,
        model=policy.name,
        adapter_version=adapter.version,
        temperature=settings.temperature,
        prompt=view.prompt,
        rollouts=tested + refused[:count],
    )


def _sets_parameters(lineup: Lineup) -> bool:
    return bool(lineup.parameters) and lineup.space.config.agent.kind != "none"


def _offers(sampler: Sampler, lineup: Lineup, experience: Experience, count: int) -> Iterator[Sample]:
    pool = lineup.space.config.optimizer.candidates if _sets_parameters(lineup) else 0
    for _ in range(_DRAWS):
        if pool > count:
            yield from screen(sampler.draw(pool), lineup.parameters, experience.effects)
        else:
            yield from sampler.draw(count + count // 2)


def _choose_view(lineup: Lineup, policy: Policy, experience: Experience, count: int) -> _View:
    """A long skill is shown by parts, which take turns. A part with too little to edit gives up its turn."""
    document, config = lineup.control, lineup.space.config

    def prompt_for(page: list[Tile]) -> list[int]:
        return policy.chat(write_prompt(document, page, config.parameters, experience.lessons))

    budget = min(config.optimizer.prompt_tokens, policy.context - _ROOM_FOR_THE_REPLY - len(prompt_for([])))
    parts = pages(document, budget, lambda texts: list(map(len, policy.encode(texts))))
    turn = len(rounds_of(lineup.space, document.name))
    menus = {}
    for index in ((turn + step) % len(parts) for step in range(len(parts))):
        menus[index] = _options(lineup, policy, parts[index], experience, count)
        if len(menus[index]) >= count:
            break
    index = max(menus, key=lambda index: len(menus[index]))
    if len(parts) > 1:
        say(
            f"{document.name} is longer than optimizer.prompt_tokens: this round edits part {index + 1} of {len(parts)}"
        )
    return _View(prompt_for(parts[index]), menus[index])


def _options(lineup: Lineup, policy: Policy, page: list[Tile], experience: Experience, count: int) -> list[Option]:
    document, config = lineup.control, lineup.space.config
    blocks = _editable_blocks(lineup, page)
    options = rule_options(document, blocks, config.parameters, lineup.state) if _sets_parameters(lineup) else []
    reads_only_rules = _sets_parameters(lineup) and config.agent.kind == "rules"
    if not reads_only_rules:
        offered = {option.edit for option in options}
        options += [option for option in text_options(document, blocks) if option.edit not in offered]
    fresh = [option for option in options if str(option.edit) not in experience.spent]
    # A small model's sentences are rarely worth an arm, so it writes them only when little else is left.
    prose = config.optimizer.prose
    if not reads_only_rules and (prose or (prose is None and (policy.writes_prose or len(fresh) < 2 * count))):
        fresh += prose_options(blocks)
    return fresh if len(fresh) >= count else list({option.spelling: option for option in fresh + options}.values())


def _editable_blocks(lineup: Lineup, page: list[Tile]) -> list[Block]:
    document = lineup.control
    if not page:
        return [block for block in document.structure if block.start == block.end]
    protected = protected_blocks(document, lineup.space.config.safety)
    shown = {tile.start for tile in page}
    return [
        block
        for block in document.blocks
        if page[0].start <= block.start < page[-1].end
        and (block.start in shown or block.kind == "number")
        and not any(fence.start <= block.start < fence.end for fence in protected)
    ]
