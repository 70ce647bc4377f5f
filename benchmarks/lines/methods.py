"""DRPO and the paper's baselines, training the last-block policy. SAGE and SKILLRL are our own adaptations."""

from dataclasses import dataclass, field

import numpy as np
import torch

from lines.pool import LastBlockAdapter, pools
from skillrl.config.documents import Cost
from skillrl.config.learning import Drpo
from skillrl.document.cost import edit_cost
from skillrl.policy.adam import Adam
from skillrl.policy.advantage import advantages
from skillrl.policy.drpo import drpo_loss
from skillrl.policy.warm_start import learning_rate_at

WARM_STEPS, GROUPS = 40, 400
CONTROL = 60.0  # about a starting skill's accuracy, which Eq. 14 divides by
SKILL_BANK_EVERY = 10


@dataclass(frozen=True)
class Method:
    """`kind` is drpo, sage, skillrl, or frozen for a writer that is not trained."""

    kind: str = "drpo"
    drpo: dict = field(default_factory=dict)
    rollouts: int = 8
    eta: float = Cost().eta


def observed(halves, noise, chance):
    """Each half's gain as it is measured: with Student's t of two degrees of freedom, times `noise` points."""
    return halves + noise * chance.standard_t(2, halves.shape)


def _chances(edges, pool):
    return (pool.paths.float() @ edges.detach()).double().softmax(dim=0).numpy()


def _draw(edges, pool, count, chance):
    """Different lines, as the product draws them."""
    scores = np.log(_chances(edges, pool) + 1e-300)
    return np.argsort(-scores - chance.gumbel(size=len(scores)))[:count]


def _advantages(method, settings, halves, costs, noise):
    rewards = halves.mean(axis=1)
    if method.kind == "sage":
        # The halves stand for two tasks in a chain. A skill that helps on the first is rewarded for its reuse,
        # and advantages are not scaled.
        rewards = rewards + (halves > 0).all(axis=1)
        return rewards - rewards.mean()
    return advantages(CONTROL + rewards, CONTROL, edit_cost(1, *costs.T, method.eta), noise, settings).total


def _imitate(adapter, adam, pool, lines, learning_rate):
    adam.descend(-adapter(pool)[0][pool.paths[lines].nonzero()[:, 1]].mean(), learning_rate)


def trained(method, noise, seed):
    training, chance = pools("training"), np.random.default_rng(seed)
    adapter, settings, bank = LastBlockAdapter(training[0], seed), Drpo(**method.drpo), []
    adam, order = Adam(list(adapter.parameters())), chance.integers(len(training), size=WARM_STEPS + GROUPS)
    for step, number in enumerate(order[:WARM_STEPS]):
        _imitate(adapter, adam, training[number], slice(None), learning_rate_at(step, WARM_STEPS))
    for step, number in enumerate(order[WARM_STEPS:] if method.kind != "frozen" else ()):
        pool, learning_rate = training[number], settings.learning_rate
        edges, entropy = adapter(pool)
        lines = _draw(edges, pool, method.rollouts, chance)
        halves = observed(pool.halves[lines], noise, chance)
        line_of, taken = pool.paths[lines].nonzero().T
        values = torch.tensor(_advantages(method, settings, halves, pool.costs[lines], noise))[line_of].float()
        old = edges.detach()[taken]
        for repeat in range(settings.steps):
            edges, entropy = adapter(pool) if repeat else (edges, entropy)
            loss = drpo_loss(edges[taken], old, values, settings.clip, settings.kl_weight)
            adam.descend(loss - settings.entropy_weight * entropy[taken].mean(), learning_rate)
        if method.kind == "skillrl":
            # GRPO, with supervised steps on a growing bank of the lines that did best.
            bank += [(pool, [lines[halves.mean(axis=1).argmax()]])] * bool(halves.mean(axis=1).max() > 0)
            if bank and step % SKILL_BANK_EVERY == 0:
                _imitate(adapter, adam, *bank[chance.integers(len(bank))], learning_rate)
    return adapter


@torch.no_grad()
def scores(adapter, problems, noise, seed):
    """A line's exact mean gain, and the true gain of what SkillOpt's gate keeps: the best-looking of 8, or none."""
    chance, means, kept = np.random.default_rng(seed), [], []
    for pool in pools(problems):
        edges = adapter(pool)[0]
        means.append(_chances(edges, pool) @ pool.gains)
        for _ in range(4):
            lines = _draw(edges, pool, 8, chance)
            seen = observed(pool.halves[lines], noise, chance).mean(axis=1)
            kept.append(pool.gains[lines[seen.argmax()]] * (seen.max() > 0))
    return {"mean": float(np.mean(means)), "kept": float(np.mean(kept))}
