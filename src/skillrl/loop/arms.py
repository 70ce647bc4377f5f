"""Turn edits into arms. Edits from the model and from people pass the same checks."""

from dataclasses import dataclass, field

from skillrl.agents.agent import make_agent
from skillrl.agents.whitelist import admit
from skillrl.document.actions import Edit
from skillrl.document.edit import apply_edit
from skillrl.document.model import Document
from skillrl.document.parse import parse
from skillrl.document.safety import check_safety
from skillrl.errors import Refused, SkillrlError
from skillrl.loop.workspace import Workspace
from skillrl.store.events import Parameters


def document_at(space: Workspace, commit: str, skill: str) -> Document:
    data = space.repository.read(commit, skill)
    if data is None:
        raise SkillrlError(f"{skill} is not in commit {commit[:10]}. Fetch the skillrl branches.")
    return parse(data, skill)


def parameters_of(
    space: Workspace, document: Document, state: Parameters, control: Parameters | None = None
) -> Parameters:
    answer = make_agent(space.config, space.root).answer(document, state)
    try:
        return admit(answer, space.config.parameters, control)
    except Refused as reason:
        raise Refused(f"{document.name}: {reason}") from reason


@dataclass(frozen=True)
class Candidate:
    edit: Edit
    document: Document
    parameters: Parameters


@dataclass
class Lineup:
    """A round while it is being filled."""

    space: Workspace
    control: Document
    state: Parameters
    parameters: Parameters
    candidates: list[Candidate] = field(default_factory=list)

    def add(self, edit: Edit, must_move_parameters: bool = False) -> None:
        config = self.space.config
        document = apply_edit(self.control, edit)
        if document.data in [self.control.data, *(other.document.data for other in self.candidates)]:
            raise Refused(f"{self.control.name}: `{edit}` gives the same text as the control or another arm.")
        check_safety(self.control, document, config.safety)
        parameters = parameters_of(self.space, document, self.state, self.parameters)
        if must_move_parameters and parameters in [self.parameters, *(other.parameters for other in self.candidates)]:
            raise Refused(f"`{edit}` gives the same parameters as the control or another arm.")
        address = self.control.find(edit.location).address
        self.candidates.append(Candidate(Edit(address, edit.action, edit.content), document, parameters))
