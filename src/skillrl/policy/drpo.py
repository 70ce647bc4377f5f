"""Stage II: the DRPO update of the adapter."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from skillrl.config import Drpo
from skillrl.errors import SkillrlError
from skillrl.policy.model import Policy
from skillrl.policy.tree import rescore
from skillrl.store.events import Rollout


@dataclass(frozen=True)
class Group:
    """Rollouts of one prompt, as π_old sampled them, with an advantage for each."""

    prompt: Sequence[int]
    temperature: float
    rollouts: Sequence[Rollout]
    advantages: Sequence[float]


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
    pairs = zip(group.rollouts, group.advantages, strict=True)
    tokens = [(choice.log_probability, value) for rollout, value in pairs for choice in rollout.choices]
    old, advantage = torch.tensor(tokens, dtype=torch.float32, device=policy.device).T
    optimizer = torch.optim.Adam(policy.trainable, settings.learning_rate)
    for _ in range(settings.steps):
        new, entropy = rescore(policy, group.prompt, group.rollouts, group.temperature)
        loss = drpo_loss(new, old, advantage, settings.clip, settings.kl_weight)
        optimizer.zero_grad()
        (loss - settings.entropy_weight * entropy.mean()).backward()
        if not torch.nn.utils.clip_grad_norm_(policy.trainable, 1.0).isfinite():
            raise SkillrlError("The DRPO gradient is not finite, so nothing was saved. Lower drpo.learning_rate.")
        optimizer.step()
    return {
        "loss": loss.item(),
        "kl": divergence(new, old).item(),
        "clipped": (((new - old).exp() - 1).abs() > settings.clip).float().mean().item(),
        "entropy": entropy.mean().item(),
    }
