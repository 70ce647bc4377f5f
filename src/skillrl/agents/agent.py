"""The frozen task agent behind `agent.kind`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from skillrl.agents.external import State
from skillrl.agents.metered import MeteredAgent
from skillrl.agents.rules import evaluate, read_rules
from skillrl.agents.whitelist import Whitelist
from skillrl.config import Config
from skillrl.document.model import Document


class TaskAgent(Protocol):
    def answer(self, document: Document, state: State) -> Mapping[str, object]:
        """Parameter values, not yet checked against the whitelist."""

    def prepare(self, documents: Sequence[Document], state: State) -> None:
        """These are about to be asked for, so a slow agent can work on them side by side."""


def make_agent(config: Config, root: Path, cache: Path) -> TaskAgent:
    if config.agent.kind == "none" or not config.parameters:
        return RulesAgent({})
    return RulesAgent(config.parameters) if config.agent.kind == "rules" else MeteredAgent(config, root, cache)


@dataclass(frozen=True)
class RulesAgent:
    """With an empty whitelist it reads nothing, for skills that are tested as they are."""

    whitelist: Whitelist

    def answer(self, document: Document, state: State) -> Mapping[str, object]:
        return evaluate(read_rules(document, self.whitelist), self.whitelist, state) if self.whitelist else {}

    def prepare(self, documents: Sequence[Document], state: State) -> None:
        pass
