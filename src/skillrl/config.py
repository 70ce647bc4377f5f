"""`skillrl.yaml`: every key, its default and its limits."""

import difflib
import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from skillrl.errors import SkillrlError

FILE_NAME = "skillrl.yaml"
_DAYS_PER_UNIT = {"h": 1 / 24, "d": 1.0, "w": 7.0}


def horizon_name(spelling: object) -> str:
    """One name for each horizon: `7`, `7D` and `7 days` are all `7d`."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([hdw])(?:ours?|ays?|eeks?)?)?", str(spelling).strip().lower())
    if not match:
        raise ValueError(f"{spelling!r} is not a horizon; write it like 1d, 7d or 12h")
    return f"{float(match[1]):g}{match[2] or 'd'}"


def horizon_days(horizon: str) -> float:
    return float(horizon[:-1]) * _DAYS_PER_UNIT[horizon[-1]]


Horizon = Annotated[str, BeforeValidator(horizon_name)]
MetricName = Annotated[str, BeforeValidator(lambda name: str(name).strip().lower())]
Fraction = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _name_the_nearest_key(cls, given: Any) -> Any:
        if given is None:
            return {}
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                nearest = difflib.get_close_matches(str(key), cls.model_fields, n=1, cutoff=0)[0]
                raise ValueError(f"unknown key {key!r}; the nearest valid one is {nearest!r}")
        return given


class Parameter(Section):
    min: float
    max: float
    default: float
    max_step: float | None = Field(default=None, gt=0)

    @model_validator(mode="after")
    def _default_in_range(self) -> Self:
        if not self.min <= self.default <= self.max:
            raise ValueError("default must lie between min and max")
        return self

    @property
    def step(self) -> float:
        """The largest change worth proposing in one round."""
        return self.max_step or (self.max - self.min) / 4


class Reward(Section):
    metrics: dict[MetricName, float] = {}
    short: Horizon = "1d"
    long: Horizon = "7d"

    @model_validator(mode="after")
    def _short_comes_first(self) -> Self:
        if horizon_days(self.short) > horizon_days(self.long):
            raise ValueError("short must not be longer than long")
        return self

    def weights(self, recorded: Collection[str]) -> dict[str, float]:
        """The configured weights; without any, the only metric recorded or the paper's two."""
        if self.metrics:
            return self.metrics
        if {"aud", "pes"} <= set(recorded):
            return {"aud": 1.0, "pes": 2.5}
        if len(recorded) > 1:
            raise SkillrlError(
                f"The results hold several metrics ({', '.join(sorted(recorded))}). Say what to maximise "
                f"in {FILE_NAME}, such as `reward: {{metrics: {{{min(recorded)}: 1.0}}}}`."
            )
        return dict.fromkeys(recorded, 1.0)


class Backend(Section):
    kind: str
    command: list[str] = []
    timeout: float = Field(default=3600, gt=0)

    @model_validator(mode="after")
    def _command_is_given(self) -> Self:
        if self.kind == "command" and not self.command:
            raise ValueError("kind `command` needs `command: [program, argument, ...]`")
        return self


class Server(Section):
    """Any OpenAI-compatible one."""

    model: str | None = None
    base_url: str | None = None
    api_key_env: str = "OPENAI_API_KEY"
    options: dict[str, Any] = {}
    timeout: float = Field(default=600, gt=0)
    retries: int = Field(default=3, ge=0, le=10)


class Agent(Server, Backend):
    kind: Literal["rules", "command", "codex", "openai", "none"] = "rules"
    concurrency: int = Field(default=4, ge=1, le=64)
    max_calls: int = Field(default=100, ge=1)

    @model_validator(mode="after")
    def _model_is_given(self) -> Self:
        if self.kind == "openai" and not self.model:
            raise ValueError("kind `openai` needs `model`")
        return self


class Writer(Server):
    model: str
    arms: int = Field(default=4, ge=1, le=64)
    prompt_tokens: int = Field(default=6000, ge=256)


class Experiment(Backend):
    kind: Literal["manual", "simulator", "command"] = "manual"
    control_share: float | None = Field(default=None, gt=0, lt=1)
    seed: int = Field(default=0, ge=0)
    users: int = Field(default=40_000, ge=100, le=1_000_000)


class Optimizer(Section):
    model: str | None = None
    rollouts: int = Field(default=8, ge=1, le=64)
    seed: int = Field(default=0, ge=0)
    temperature: float = Field(default=1.0, gt=0)
    prose: bool | None = None
    prompt_tokens: int = Field(default=1536, ge=256)
    lora_rank: int = Field(default=8, ge=1)
    warm_start_steps: int = Field(default=20, ge=0)
    adapter: Literal["activated", "ordinary"] = "activated"
    precision: Literal["float32", "bfloat16"] | None = None
    gradient_checkpointing: bool | None = None
    server: Writer | None = None


class Search(Section):
    """What skillrl adds to the paper's loop, so that each arm teaches more."""

    candidates: int = Field(default=128, ge=0, le=1024)
    combined_share: Fraction = 0.5
    model_scored_edits: int = Field(default=16, ge=0, le=256)
    several_winners: bool = True
    check_combinations: bool = True
    pool_evidence: bool = True
    larger_control: bool = True


class Drpo(Section):
    advantage: Literal["robust", "paper", "grpo"] = "robust"
    mad: bool = True
    alpha: Fraction = 0.5
    edit_penalty: float = Field(default=0.5, ge=0)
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


class Guardrail(Section):
    min: float | None = None
    max: float | None = None


class Gate(Section):
    alpha: float = Field(default=0.05, gt=0, le=0.5)
    min_lift: float = Field(default=0.0001, ge=0)
    guardrails: dict[MetricName, Guardrail] = {}


class Results(Section):
    columns: dict[str, str] = {}
    arms: dict[Annotated[str, BeforeValidator(str)], str] = {}
    decimal: Literal[".", ","] | None = None
    populations: dict[MetricName, float | None] = {}


class Weight(Section):
    location: str = "*"
    action: Literal["*", "replace", "insert", "delete", "rename", "move"] = "*"
    weight: float = Field(ge=0)


class Cost(Section):
    eta: Fraction = 0.5
    weights: list[Weight] = []
    budget: float | None = Field(default=None, ge=0)
    embedder: str | None = None


class Safety(Section):
    protected_fields: list[str] = ["name", "allowed-tools", "hooks"]
    protected_sections: list[str] = []
    allow_marked_sections: bool = False
    allow_urls: bool = False
    allow_commands: bool = False
    max_bytes: int = Field(default=32_000, gt=0)


_PAPER_PRESET = {
    "drpo": {"advantage": "paper"},
    "search": {name: type(field.default)() for name, field in Search.model_fields.items()},  # all off
}


class Config(Section):
    preset: Literal["paper"] | None = None
    skills: list[str] = ["skills/**/*.md", "**/SKILL.md"]
    parameters: dict[str, Parameter] = {}
    reward: Reward = Field(default_factory=Reward)
    agent: Agent = Field(default_factory=Agent)
    experiment: Experiment = Field(default_factory=Experiment)
    optimizer: Optimizer = Field(default_factory=Optimizer)
    search: Search = Field(default_factory=Search)
    drpo: Drpo = Field(default_factory=Drpo)
    lrp: Lrp = Field(default_factory=Lrp)
    gate: Gate = Field(default_factory=Gate)
    results: Results = Field(default_factory=Results)
    cost: Cost = Field(default_factory=Cost)
    safety: Safety = Field(default_factory=Safety)
    artifacts: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _apply_the_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("preset") != "paper":
            return given
        own = {key: given.get(key) or {} for key in _PAPER_PRESET}
        return given | {key: _PAPER_PRESET[key] | keys for key, keys in own.items() if isinstance(keys, dict)}


def explain(error: ValidationError) -> str:
    """The first mistake, as `key: what is wrong`."""
    first = error.errors()[0]
    message = first["msg"].removeprefix("Value error, ")
    return f"{'.'.join(map(str, first['loc']))}: {message}" if first["loc"] else message


def load_config(root: Path) -> Config:
    path = root / FILE_NAME
    if not path.exists():
        return Config()
    import yaml

    try:
        with path.open("rb") as stream:
            return Config.model_validate(yaml.safe_load(stream))
    except yaml.YAMLError as error:
        raise SkillrlError(f"{FILE_NAME} is not valid YAML: {' '.join(str(error).split())}") from error
    except ValidationError as error:
        raise SkillrlError(f"{FILE_NAME}: {explain(error)}") from error
