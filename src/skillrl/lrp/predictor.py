"""A trained predictor: lifts with intervals from short-term results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import hypot

import numpy as np
import safetensors.torch
import torch

from skillrl.config import Lrp, horizon_days
from skillrl.lrp.cells import Cell, cells_of
from skillrl.lrp.encoding import Encoding
from skillrl.lrp.linear import design
from skillrl.lrp.network import Batch, Network
from skillrl.results.lift import Estimate
from skillrl.results.readings import EVERYONE, Record, Trial
from skillrl.results.scores import Forecast

_ROWS_AT_ONCE = 4096


class Calibration(Record):
    """What held-out experiments showed, and the kind of input that it was shown for."""

    network_share: float
    error: float
    staleness_rate: float
    error_ratios: dict[str, float]  # each population's error over that of everyone
    lift_spread: float
    degrees_of_freedom: int
    noise: float
    largest_signal: float
    largest_action: list[float]


class Card(Record):
    weights: dict[str, float]
    short: str
    long: str
    settings: Lrp
    encoding: Encoding
    calibration: Calibration


@dataclass(frozen=True)
class Model:
    encoding: Encoding
    slopes: np.ndarray
    centre: np.ndarray  # the control setting that the training data speaks of
    network: Network

    @torch.no_grad()
    def paths(self, cells: Sequence[Cell]) -> tuple[np.ndarray, np.ndarray]:
        """The linear path's lift for each cell, and the network's correction to it."""
        inputs = self.encoding.encode(cells)
        batch = Batch.of(inputs)
        chunks = [self.network(batch.rows(rows))[0] for rows in torch.arange(len(cells)).split(_ROWS_AT_ONCE)]
        scale = self.encoding.target_scale
        return design(inputs) @ self.slopes * scale, torch.cat(chunks).numpy() * scale

    def exposure(self, arm: Sequence[Cell], lift: float) -> float:
        """The distance from the centre times the size of the effect; see `staleness`."""
        distance = np.linalg.norm(self.encoding.encode(arm[:1]).position[0] - self.centre)
        return float(distance) * max(abs(lift), abs(_short_lift(arm)))


def rows_by_arm(cells: Sequence[Cell]) -> list[list[int]]:
    arms: dict[tuple[int, str], list[int]] = {}
    for row, cell in enumerate(cells):
        arms.setdefault((id(cell.trial), cell.arm), []).append(row)
    return list(arms.values())


def _short_lift(arm: Sequence[Cell]) -> float:
    return sum(cell.share * sum(cell.signals) for cell in arm)


@dataclass(frozen=True)
class RewardPredictor:
    card: Card
    model: Model

    def forecast(self, trial: Trial) -> Forecast:
        card, calibration = self.card, self.card.calibration
        cells = cells_of(trial, card.weights, card.short, card.long)
        if not cells:
            return {}
        linear, correction = self.model.paths(cells)
        lifts = linear + calibration.network_share * correction
        forecast = {}
        for rows in rows_by_arm(cells):
            arm = [cells[row] for row in rows]
            parts = {cells[row].population: float(lifts[row]) for row in rows}
            parts[EVERYONE] = sum(cell.share * parts[cell.population] for cell in arm)
            error, ratios = self._error(arm, parts[EVERYONE]), calibration.error_ratios
            forecast[arm[0].arm] = {
                name: Estimate.of_lift(
                    lift, error * ratios.get(name, max(ratios.values())), calibration.degrees_of_freedom
                )
                for name, lift in parts.items()
            }
        return forecast

    def _error(self, arm: list[Cell], lift: float) -> float:
        """The held-out error, widened for each way in which the arm is unlike those it was measured on."""
        encoding, calibration = self.card.encoding, self.card.calibration
        inputs = encoding.encode(arm)
        beyond = max(
            1.0,
            arm[0].noise / calibration.noise,
            np.abs(inputs.signals).max() / calibration.largest_signal,
            *(np.abs(inputs.action[0]) / calibration.largest_action),
        )
        error = hypot(beyond * calibration.error, calibration.staleness_rate * self.model.exposure(arm, lift))
        familiar = set(arm[0].delta or [""]) <= set(encoding.familiar) and inputs.membership.any(axis=1).all()
        return error if familiar else hypot(error, calibration.lift_spread, _short_lift(arm))

    def files(self) -> dict[str, bytes]:
        network = self.model.network
        tensors = {f"memory.{name}": column.contiguous() for name, column in network.memory._asdict().items()}
        tensors |= network.state_dict() | {
            name: torch.tensor(getattr(self.model, name)) for name in ("slopes", "centre")
        }
        return {"card.json": self.card.model_dump_json().encode(), "lrp.safetensors": safetensors.torch.save(tensors)}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "RewardPredictor":
        card = Card.model_validate_json(files["card.json"])
        tensors = safetensors.torch.load(files["lrp.safetensors"])
        memory = Batch(*(tensors.pop(f"memory.{name}") for name in Batch._fields))
        slopes, centre = tensors.pop("slopes").numpy(), tensors.pop("centre").numpy()
        network = Network(memory, horizon_days(card.long), card.settings.unified_encoder, card.settings.memory_bank)
        network.load_state_dict(tensors)
        return cls(card, Model(card.encoding, slopes, centre, network))
