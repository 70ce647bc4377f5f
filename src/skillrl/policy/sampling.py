"""Draw different edits from the policy, all at once over one shared prompt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from skillrl.document.actions import Edit
from skillrl.policy.grammar import Node
from skillrl.policy.model import Policy
from skillrl.policy.tree import TokenTree
from skillrl.store.events import Choice, Rollout

_MAX_TEXT_TOKENS = 64


@dataclass(frozen=True)
class Sample:
    edit: Edit
    rollout: Rollout
    setting: Mapping[str, float] | None


@dataclass
class _Draft:
    node: Node
    tokens: list[int] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    text: list[int] = field(default_factory=list)
    ended: bool = False

    def take(self, token: int) -> None:
        self.tokens.append(token)
        self.node = self.node.children[token]
        self.node.unsampled -= 1

    def take_forced_tokens(self) -> None:
        while len(self.node.children) == 1:
            self.take(next(iter(self.node.children)))
        if self.node.option and not self.node.option.open_ended:
            self.ended = True


class Sampler:
    """Samples without replacement: a branch whose edits have all been drawn is closed.

    The recorded log-probabilities are the policy's own, under the grammar and the temperature.
    """

    def __init__(self, policy: Policy, prompt: Sequence[int], grammar: Node, temperature: float, seed: int) -> None:
        self.policy, self.grammar, self.temperature = policy, grammar, temperature
        with torch.no_grad():
            self._tree = TokenTree(policy, prompt)
        self._generator = torch.Generator().manual_seed(seed)

    @torch.no_grad()
    def draw(self, count: int) -> list[Sample]:
        """Fewer than `count` when the menu runs out, or when a text runs past its limit."""
        drafts = [_Draft(self.grammar) for _ in range(min(count, self.grammar.unsampled))]
        self.grammar.unsampled -= len(drafts)
        for draft in drafts:
            draft.take_forced_tokens()
        while active := [draft for draft in drafts if not draft.ended and len(draft.text) < _MAX_TEXT_TOKENS]:
            steps = [(tuple(draft.tokens), list(draft.node.children) or None) for draft in active]
            distributions = self._tree.log_probabilities(steps, self.temperature)
            for draft, (_, allowed), distribution in zip(active, steps, distributions, strict=True):
                self._advance(draft, allowed, distribution.cpu())
        return [
            Sample(
                self._edit(option.edit, draft.text), Rollout(tokens=draft.tokens, choices=draft.choices), option.setting
            )
            for draft in drafts
            if draft.ended and (option := draft.node.option)
        ]

    def _advance(self, draft: _Draft, allowed: list[int] | None, distribution: Tensor) -> None:
        closed = [index for index, child in enumerate(draft.node.children.values()) if not child.unsampled]
        chances = distribution.index_fill(0, torch.tensor(closed, dtype=torch.long), -torch.inf).softmax(dim=-1)
        cumulative = chances.double().cumsum(dim=-1)  # far quicker than `multinomial` over a whole vocabulary
        point = cumulative[-1] * torch.rand((), dtype=torch.float64, generator=self._generator)
        index = int(torch.searchsorted(cumulative, point, right=True))
        draft.choices.append(
            Choice(position=len(draft.tokens), allowed=allowed, log_probability=float(distribution[index]))
        )
        if allowed:
            draft.take(allowed[index])
            draft.take_forced_tokens()
        else:
            draft.tokens.append(index)
            draft.text.append(index)
            draft.ended = self.is_whole(draft.text)

    def is_whole(self, text: list[int]) -> bool:
        tokenizer = self.policy.tokenizer
        return text[-1] in tokenizer.all_special_ids or "\n" in tokenizer.decode(text).lstrip()

    def _edit(self, edit: Edit, text: list[int]) -> Edit:
        if not text:
            return edit
        line = self.policy.tokenizer.decode(text, skip_special_tokens=True).strip().partition("\n")[0].strip()
        # Half a character or a control code is a malformed reply; empty content gets it refused.
        return replace(edit, content=line if line.isprintable() and "\ufffd" not in line else "")
