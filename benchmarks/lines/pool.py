"""A policy that trains in seconds: it writes up to three of a problem's words, and only its last block is adapted.

Such an adapter changes nothing that attention reads, so the pretrained model runs once on each problem.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
import torch
from harness import RESULTS

from lines.problems import SCORING_SKILLS, TRAINING_SKILLS, TUNING_SKILLS, problems
from skillrl.policy.model import SMALL_MODEL, Build, Policy
from skillrl.policy.tree import TokenTree
from skillrl.proposers.cases.words import content_words

WORDS, LONGEST_LINE, RANK = 7, 3, 8
SETS = {
    "training": ("banking77", TRAINING_SKILLS, 200, 0),
    "tuning": ("hwu64", TUNING_SKILLS, 48, 100),
    "scoring": ("hwu64", SCORING_SKILLS, 72, 0),
}


@dataclass(frozen=True)
class Pool:
    """Every line for one problem. A fork is a beginning that several tokens may follow."""

    hidden: torch.Tensor  # by fork: the last block's output
    inner: torch.Tensor  # by fork: what its adapter reads
    outputs: torch.Tensor  # by edge: the output weights of its token
    forks: torch.Tensor  # by edge: its fork
    paths: torch.Tensor  # by line and edge: whether the line takes it
    halves: np.ndarray  # by line: its gain on each half of the messages
    costs: np.ndarray  # by line: its token cost and its semantic cost

    @property
    def gains(self):
        return self.halves.mean(axis=1)


@cache
def _model():
    """The policy with both inputs of the last step as its state, and the final norm that this skips."""
    policy, read = Policy(Build(SMALL_MODEL, precision="float32")), []
    norm, policy.backbone.norm = policy.backbone.norm, torch.nn.Identity()
    policy.backbone.layers[-1].mlp.down_proj.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0]))
    policy.backbone.norm.register_forward_hook(lambda _, __, hidden: torch.cat([hidden, read.pop()], dim=-1))
    return policy, norm


@torch.no_grad()
def _pool_of(problem):
    policy, norm = _model()
    words = content_words(" ".join(problem.inputs))[:WORDS]
    lines = [", ".join(some) for size in range(1, LONGEST_LINE + 1) for some in combinations(words, size)]
    spellings, following = policy.encode([f"{line}\n" for line in lines]), {}
    for tokens in spellings:
        for length, token in enumerate(tokens):
            following.setdefault(tuple(tokens[:length]), set()).add(token)
    forks = [prefix for prefix, tokens in following.items() if len(tokens) > 1]
    edges = [(*prefix, token) for prefix in forks for token in sorted(following[prefix])]
    states, width = torch.stack(TokenTree(policy, policy.chat(problem.prompt)).states(forks)), len(norm.weight)
    return Pool(
        hidden=states[:, :width],
        inner=states[:, width:],
        outputs=policy.output_weights[[edge[-1] for edge in edges]] * norm.weight,
        forks=torch.tensor([forks.index(edge[:-1]) for edge in edges]),
        paths=torch.tensor([[tuple(tokens[: len(edge)]) == edge for edge in edges] for tokens in spellings]),
        halves=np.array([problem.router.changes(problem.team, line).reshape(2, -1).mean(axis=1) for line in lines]),
        costs=np.array([problem.router.costs(problem.team, line) for line in lines]),
    )


@cache
def pools(name):
    path = RESULTS / f"lines/{name}.pt"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        usable = [problem for problem in problems(*SETS[name]) if len(content_words(" ".join(problem.inputs))) > 1]
        torch.save([vars(_pool_of(problem)) for problem in usable], path)
    return [Pool(**fields) for fields in torch.load(path, weights_only=False)]


class LastBlockAdapter(torch.nn.Module):
    def __init__(self, pool, seed):
        super().__init__()
        inner, generator = pool.inner.shape[1], torch.Generator().manual_seed(seed)
        self.down = torch.nn.Parameter(torch.empty(inner, RANK).uniform_(-1, 1, generator=generator) * inner**-0.5)
        self.up = torch.nn.Parameter(torch.zeros(RANK, pool.hidden.shape[1]))

    def forward(self, pool):
        """The log-probability of each edge at its fork, and the entropy of that fork."""
        hidden = pool.hidden + 2 * pool.inner @ self.down @ self.up
        logits = (torch.nn.functional.rms_norm(hidden, hidden.shape[1:])[pool.forks] * pool.outputs).sum(dim=1)
        same_fork = pool.forks[:, None] == pool.forks
        edges = logits - logits.masked_fill(~same_fork, -torch.inf).logsumexp(dim=1)
        return edges, -(same_fork * edges.exp() * edges).sum(dim=1)
