"""Algorithm 1: the three phases of training the network."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from skillrl.config import Lrp
from skillrl.lrp.network import WIDTH, Batch, Network, mlp, reverse_gradient
from skillrl.terminal import steps

_BATCH = 128
_LEARNING_RATE = 3e-3
_WEIGHT_DECAY = 0.5


def train_three_phases(
    network: Network, data: Batch, targets: Tensor, precision: Tensor, labels: Tensor, settings: Lrp, title: str
) -> nn.Module:
    """Algorithm 1, with the key and value encoders among the trained parameters. Returns D_adv."""
    discriminator = mlp(WIDTH, int(labels.max()) + 1)
    optimizer = torch.optim.AdamW(
        [*network.parameters(), *discriminator.parameters()], _LEARNING_RATE, weight_decay=_WEIGHT_DECAY
    )
    warm_up, joint = settings.steps * 2 // 5, settings.steps * 3 // 5
    for step in steps(settings.steps, title):
        rows = torch.randint(len(targets), (_BATCH,))
        predicted, agnostic = network(data.rows(rows))
        prediction_loss = (precision[rows] * (predicted - targets[rows]) ** 2).mean()
        if step < warm_up:  # phase I: reward prediction alone
            loss = prediction_loss
        elif step < joint:  # phase II: the discriminator alone, on a frozen E_agn
            loss = cross_entropy(discriminator(agnostic.detach()), labels[rows])
        else:  # phase III: Eq. 18, 20 and 21
            adversarial_loss = cross_entropy(discriminator(reverse_gradient(agnostic)), labels[rows])
            loss = prediction_loss + settings.adversarial_weight * adversarial_loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return discriminator
