"""The optimizer, the search and their training."""

from typing import Literal

from pydantic import Field

from skillrl.config.backends import Server
from skillrl.config.section import Fraction, Section


class Writer(Server):
    model: str
    arms: int = Field(default=4, ge=1, le=64)
    prompt_tokens: int = Field(default=6000, ge=256)


class Optimizer(Section):
    model: str | None = None
    rollouts: int = Field(default=8, ge=1, le=64)
    seed: int = Field(default=0, ge=0)
    temperature: float = Field(default=1.0, gt=0)
    prose: bool | None = None
    learn: bool = False
    prompt_tokens: int = Field(default=1536, ge=256)
    lora_rank: int = Field(default=8, ge=1)
    warm_start_steps: int = Field(default=20, ge=0)
    practice_steps: int = Field(default=80, ge=0)
    adapter: Literal["activated", "ordinary"] = "activated"
    precision: Literal["float32", "bfloat16"] | None = None
    gradient_checkpointing: bool | None = None
    server: Writer | None = None


class Search(Section):
    """What skillrl adds to the paper's loop, so that each arm teaches more."""

    candidates: int = Field(default=128, ge=0, le=1024)
    combined_share: Fraction = 0.75
    promote: bool = True
    model_scored_edits: int = Field(default=16, ge=0, le=256)
    several_winners: bool = True
    check_combinations: bool = True
    pool_evidence: bool = True
    larger_control: bool = True


class Drpo(Section):
    advantage: Literal["robust", "paper", "grpo"] = "robust"
    mad: bool = True
    alpha: Fraction = 0.8
    edit_penalty: float = Field(default=0.1, ge=0)
    clip: float = Field(default=0.2, gt=0)
    kl_weight: float = Field(default=0.05, ge=0)
    entropy_weight: float = Field(default=0.02, ge=0)
    learning_rate: float = Field(default=2e-4, gt=0)
    steps: int = Field(default=2, ge=1)
    max_staleness: int = Field(default=32, ge=0)


class Lrp(Section):
    steps: int = Field(default=250, ge=10)
    adversarial_weight: float = Field(default=0.05, ge=0)
    unified_encoder: bool = False
    memory_bank: bool = True
    linear_path: bool = True
