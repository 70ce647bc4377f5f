"""Many continuations of one prompt as one sequence, where each token attends only to its own past."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from skillrl.policy.model import INVOCATION_TOKENS, Policy, new_cache
from skillrl.store.events import Rollout

Prefix = tuple[int, ...]


class TokenTree:
    """The prompt is computed once, and so is every beginning that continuations share."""

    def __init__(self, policy: Policy, prompt: Sequence[int]) -> None:
        self.policy = policy
        self._cached = len(prompt) - INVOCATION_TOKENS
        self._trunk = tuple(prompt[self._cached :])
        self._cache = new_cache(policy.prompt_layers(prompt[: self._cached]))
        self._ancestors: dict[Prefix, list[int]] = {(): []}  # places in the sequence, its own last
        self._states: dict[Prefix, Tensor] = {}

    def states(self, prefixes: Sequence[Prefix]) -> list[Tensor]:
        """The model's last hidden state after each prefix."""
        self._grow([self._trunk + prefix for prefix in prefixes])
        return [self._states[self._trunk + prefix] for prefix in prefixes]

    def log_probabilities(self, steps: Sequence[tuple[Prefix, list[int] | None]], temperature: float) -> list[Tensor]:
        """For each (prefix, allowed tokens), the next token's distribution over those tokens."""
        weights, states = self.policy.output_weights, self.states([prefix for prefix, _ in steps])
        free = [state for state, (_, allowed) in zip(states, steps, strict=True) if allowed is None]
        unconstrained = iter((torch.stack(free) @ weights.T).float() if free else ())
        logits = (
            next(unconstrained) if allowed is None else weights[allowed].float() @ state.float()
            for state, (_, allowed) in zip(states, steps, strict=True)
        )
        return [(row / temperature).log_softmax(dim=-1) for row in logits]

    def _grow(self, paths: Sequence[Prefix]) -> None:
        new: list[Prefix] = []
        for path in paths:
            for length in range(1, len(path) + 1):
                if (node := path[:length]) not in self._ancestors:
                    self._ancestors[node] = [*self._ancestors[node[:-1]], self._cached + len(self._ancestors) - 1]
                    new.append(node)
        if not new:
            return
        visible = np.zeros((len(new), self._cached + len(self._ancestors) - 1), dtype=bool)
        visible[:, : self._cached] = True
        for row, node in enumerate(new):
            visible[row, self._ancestors[node]] = True
        device = self.policy.device
        states = self.policy.backbone(
            input_ids=torch.tensor([[node[-1] for node in new]], device=device),
            position_ids=torch.tensor([[self._cached + len(node) - 1 for node in new]], device=device),
            attention_mask=torch.from_numpy(visible).to(device)[None, None],
            cache=self._cache,
            use_cache=True,
        ).last_hidden_state[0]
        self._states |= zip(new, states.unbind(), strict=True)


def rescore(
    policy: Policy, prompt: Sequence[int], rollouts: Sequence[Rollout], temperature: float
) -> tuple[Tensor, Tensor]:
    """Under the current adapter: the log-probability of each choice in the rollouts, and its entropy."""
    choices = [(rollout.tokens, choice) for rollout in rollouts for choice in rollout.choices]
    steps = [(tuple(tokens[: choice.position]), choice.allowed) for tokens, choice in choices]
    distributions = TokenTree(policy, prompt).log_probabilities(steps, temperature)
    taken = [c.allowed.index(tokens[c.position]) if c.allowed else tokens[c.position] for tokens, c in choices]
    return (
        torch.stack([row[index] for row, index in zip(distributions, taken, strict=True)]),
        torch.stack([-(row.exp() * row).sum() for row in distributions]),
    )
