"""The frozen task agent behind `agent.kind`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

from skillrl.agents.rules import evaluate, read_rules
from skillrl.agents.whitelist import Whitelist
from skillrl.config import Config
from skillrl.document.model import Document
from skillrl.errors import SkillrlError
from skillrl.process import ask

State = Mapping[str, float]


class TaskAgent(Protocol):
    def answer(self, document: Document, state: State) -> Mapping[str, object]:
        """Parameter values, not yet checked against the whitelist."""


def make_agent(config: Config, root: Path) -> TaskAgent:
    if config.agent.kind == "command":
        return CommandAgent(config, root)
    if config.agent.kind == "rules" and config.parameters:
        return RulesAgent(config.parameters)
    return NoAgent()


class NoAgent:
    """For skills that are tested as they are."""

    def answer(self, document: Document, state: State) -> Mapping[str, object]:
        return {}


@dataclass(frozen=True)
class RulesAgent:
    whitelist: Whitelist

    def answer(self, document: Document, state: State) -> Mapping[str, object]:
        return evaluate(read_rules(document, self.whitelist), self.whitelist, state)


@dataclass(frozen=True)
class CommandAgent:
    config: Config
    root: Path

    def answer(self, document: Document, state: State) -> Mapping[str, object]:
        settings = self.config.agent
        whitelist = {name: limits.model_dump(exclude_none=True) for name, limits in self.config.parameters.items()}
        with TemporaryDirectory() as folder:
            path = Path(folder, Path(document.name).name)
            path.write_bytes(document.data)
            request = {"document": str(path), "state": dict(state), "parameters": whitelist}
            printed = ask("agent", settings.command, request, self.root, settings.timeout)
        try:
            answer = json.loads(printed)
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            raise SkillrlError(f"agent.command printed {printed[:80]!r}. It must print one JSON object of values.")
        return answer
