"""Stage II: the DRPO update of the adapter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from skillrl.config.learning import Drpo
from skillrl.parallel import add_up, on_every_process, own_share
from skillrl.policy.model import Policy
from skillrl.policy.tree import rescore
from skillrl.store.events import Choice, Rollout

_IMITATED_TOKENS = 128


@dataclass(frozen=True)
class Group:
    """Rollouts of one prompt, as π_old sampled them, with an advantage for each."""

    prompt: Sequence[int]
    temperature: float
    rollouts: Sequence[Rollout]
    advantages: Sequence[float]
    # In low precision, log-probabilities depend on how tokens were batched, so the recorded ones would trip
    # the clip. These two have π_old computed again, in the very layout that the update uses.
    on_policy: bool = False  # π_old is the current adapter
    sampled_by: Mapping[str, bytes] | None = None  # or else this one


def divergence(new: Tensor, old: Tensor) -> Tensor:
    """KL(π_θ ‖ π_old), estimated without bias from tokens that π_old sampled."""
    ratio = (new - old).exp()
    return (ratio * (new - old) - ratio + 1).mean()


def drpo_loss(new: Tensor, old: Tensor, advantage: Tensor, clip: float, kl_weight: float) -> Tensor:
    """The clipped objective with the ratio of Eq. 22, from the log-probability of each token."""
    ratio = (new - old).exp()
    surrogate = torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)
    return -surrogate.mean() + kl_weight * divergence(new, old)


def update(policy: Policy, group: Group, settings: Drpo) -> dict[str, float]:
    """Take the steps, and return what the last one saw."""
    return on_every_process(_update, policy, group, settings)


def _update(policy: Policy, group: Group, settings: Drpo) -> dict[str, float]:
    pairs = list(zip(group.rollouts, group.advantages, strict=True))
    # Where there are more processes than rollouts, the spare ones repeat the first with no weight.
    own = pairs[own_share()]
    share = sum(len(r.choices) for r, _ in own) / sum(len(r.choices) for r, _ in pairs)
    rollouts = [rollout for rollout, _ in own or pairs[:1]]
    tokens = [(choice.log_probability, value) for rollout, value in own or pairs[:1] for choice in rollout.choices]
    old, advantage = torch.tensor(tokens, dtype=torch.float32, device=policy.device).T
    if group.sampled_by:
        old = _under_adapter(policy, group.sampled_by, group, rollouts)
    for step in range(settings.steps):
        new, entropy = rescore(policy, group.prompt, rollouts, group.temperature)
        if group.on_policy and step == 0:
            old = new.detach()
        loss = drpo_loss(new, old, advantage, settings.clip, settings.kl_weight)
        policy.adam.descend(share * (loss - settings.entropy_weight * entropy.mean()), settings.learning_rate)
    clipped = ((new - old).exp() - 1).abs() > settings.clip
    seen = share * torch.stack([loss, divergence(new, old), clipped.float().mean(), entropy.mean()]).detach()
    add_up([seen])
    return dict(zip(("loss", "kl", "clipped", "entropy"), seen.tolist(), strict=True))


@torch.no_grad()
def _under_adapter(policy: Policy, files: Mapping[str, bytes], group: Group, rollouts: Sequence[Rollout]) -> Tensor:
    current = policy.adapter_files()
    policy.load_adapter(files)
    old = rescore(policy, group.prompt, rollouts, group.temperature)[0]
    policy.load_adapter(current)
    return old


def free_rollouts(policy: Policy, texts: list[str]) -> list[Rollout]:
    """Texts that the policy did not sample, as if each token had been its choice."""
    return [
        Rollout(
            tokens=tokens, choices=[Choice(position=n, allowed=None, log_probability=0) for n in range(len(tokens))]
        )
        for tokens in (whole[:_IMITATED_TOKENS] for whole in policy.encode(texts))
    ]


def imitate(policy: Policy, prompt: Sequence[int], spellings: list[str], settings: Drpo) -> dict[str, float]:
    """Supervised steps towards edits that the policy did not sample, and which therefore have no π_old."""
    return on_every_process(_imitate, policy, prompt, free_rollouts(policy, spellings), settings)


def _imitate(policy: Policy, prompt: Sequence[int], rollouts: list[Rollout], settings: Drpo) -> dict[str, float]:
    own = rollouts[own_share()]
    share = sum(len(r.tokens) for r in own) / sum(len(r.tokens) for r in rollouts)
    for _ in range(settings.steps):
        loss = -share * rescore(policy, prompt, own or rollouts[:1], 1.0)[0].mean()
        policy.adam.descend(loss, settings.learning_rate)
    add_up([seen := loss.detach()])
    return {"loss": seen.item()}
