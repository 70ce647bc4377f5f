"""`skillrl.yaml` as a whole, and how it is read."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from skillrl.config.backends import Agent
from skillrl.config.documents import Cost, Safety
from skillrl.config.experiment import Experiment
from skillrl.config.gate import Gate
from skillrl.config.learning import Drpo, Lrp, Optimizer, Search
from skillrl.config.metrics import Reward, TableSettings
from skillrl.config.section import FILE_NAME, Section, explain
from skillrl.config.whitelist import Whitelist
from skillrl.errors import SkillrlError

_PAPER_PRESET: dict[str, dict[str, Any]] = {
    "drpo": {"advantage": "paper"},
    "optimizer": {"learn": True},
    "lrp": {"linear_path": False},
    "search": {name: type(field.default)() for name, field in Search.model_fields.items()},  # all off
}
_EVAL_REWARD = {"metrics": {"score": 1}, "short": "1d", "long": "1d"}


class Config(Section):
    preset: Literal["paper"] | None = None
    skills: list[str] = ["skills/**/*.md", "**/SKILL.md"]
    parameters: Whitelist = Field(default_factory=Whitelist)
    constraints: list[str] = []
    reward: Reward = Field(default_factory=Reward)
    agent: Agent = Field(default_factory=Agent)
    experiment: Experiment = Field(default_factory=Experiment)
    optimizer: Optimizer = Field(default_factory=Optimizer)
    search: Search = Field(default_factory=Search)
    drpo: Drpo = Field(default_factory=Drpo)
    lrp: Lrp = Field(default_factory=Lrp)
    gate: Gate = Field(default_factory=Gate)
    results: TableSettings = Field(default_factory=TableSettings)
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

    @model_validator(mode="before")
    @classmethod
    def _reward_an_eval_by_its_score(cls, given: Any) -> Any:
        experiment = given.get("experiment") if isinstance(given, dict) else None
        if not isinstance(experiment, dict) or experiment.get("kind") != "eval":
            return given
        reward = given.get("reward") or {}
        return given | {"reward": _EVAL_REWARD | reward} if isinstance(reward, dict) else given

    @model_validator(mode="after")
    def _constrain_the_parameters(self) -> Self:
        self.parameters.constrain(self.constraints)
        return self


def load_config(root: Path) -> Config:
    path = root / FILE_NAME
    if not path.exists():
        return Config()
    import yaml

    try:
        with path.open("rb") as stream:
            loader = yaml.SafeLoader(stream)
            document = loader.get_single_node()
        _refuse_repeated_keys(document)
        return Config.model_validate(document and loader.construct_document(document))
    except yaml.YAMLError as error:
        hint = ". It has no-break spaces; replace them with plain ones." * ("\xa0".encode() in path.read_bytes())
        raise SkillrlError(f"{FILE_NAME} is not valid YAML: {' '.join(str(error).split())}{hint}") from error
    except ValidationError as error:
        raise SkillrlError(f"{FILE_NAME}: {explain(error)}") from error
    except RecursionError:
        raise SkillrlError(f"{FILE_NAME} is nested too deeply to read. Flatten it.") from None
    except ValueError as error:  # such as a date that does not exist
        raise SkillrlError(f"{FILE_NAME} has a value that YAML cannot read: {error}. Put it in quotes.") from error


def _refuse_repeated_keys(node: Any, depth: int = 3) -> None:
    """YAML readers keep the last of two equal keys, which would drop a parameter or a constraint unseen."""
    if node is None or node.id != "mapping" or not depth:
        return
    lines: dict[str, int] = {}
    for key, value in (pair for pair in node.value if pair[0].id == "scalar"):
        line = key.start_mark.line + 1
        if key.value in lines:
            raise SkillrlError(f"{FILE_NAME}, line {line}: {key.value!r} is also on line {lines[key.value]}. Keep one.")
        lines[key.value] = line
        _refuse_repeated_keys(value, depth - 1)
