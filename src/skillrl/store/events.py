"""What the ledger holds. Each event is one JSON file that is never changed."""

from typing import Literal

from skillrl.document.actions import Action, Edit
from skillrl.results.readings import Reading, Record

FORMAT = 1
Parameters = dict[str, float]
Source = Literal["observed", "predicted"]


class Event(Record):
    format: int = FORMAT


class RoundEvent(Event):
    round_id: str  # unique across clones, which a round's number is not


class Arm(Record):
    arm: str
    branch: str
    commit: str
    location: str
    action: Action
    content: str
    cost: float
    parameters: Parameters

    @property
    def edit(self) -> Edit:
        return Edit(self.location, self.action, self.content)


class Round(RoundEvent):
    number: int
    skill: str
    opened_at: str
    day: int  # the simulator's clock
    user_branch: str | None  # what was checked out
    user_commit: str
    control_commit: str
    parameters: Parameters
    state: dict[str, float]
    arms: list[Arm]

    def deltas(self) -> dict[str, Parameters]:
        """Δa: for each arm, the parameters that differ from the control's, and by how much."""
        return {arm.arm: changes(self.parameters, arm.parameters) for arm in self.arms}

    def describe(self, arm_id: str) -> str:
        """What an arm does, in a few words."""
        arm = next(arm for arm in self.arms if arm.arm == arm_id)
        moved = changes(self.parameters, arm.parameters)
        effect = ", ".join(f"{name} {self.parameters[name]:.4g} to {arm.parameters[name]:.4g}" for name in moved)
        return effect or " ".join(str(arm.edit).split())[:100]


def changes(before: Parameters, after: Parameters) -> Parameters:
    return {name: value - before[name] for name, value in after.items() if before.get(name, value) != value}


class Choice(Record):
    """A position where the grammar left a choice. Forced tokens have none."""

    position: int
    allowed: list[int] | None  # None in free text, where every token is
    log_probability: float


class Rollout(Record):
    arm: str | None = None  # None for an edit that was refused
    tokens: list[int]
    choices: list[Choice]


class Samples(RoundEvent):
    """What π_old sampled for a round."""

    model: str
    adapter_version: int
    temperature: float
    prompt: list[int]
    rollouts: list[Rollout]


class Results(RoundEvent):
    origin: str
    readings: list[Reading]


class Verdict(Record):
    arm: str
    passed: bool
    reason: str
    lift: float | None = None
    interval: tuple[float, float] | None = None
    source: Source | None = None


class Decision(RoundEvent):
    results_seen: int
    predictor: str | None
    verdicts: list[Verdict]


class BestMoved(RoundEvent):
    """An arm's edit was added to the best branch, or taken back."""

    action: Literal["promote", "revert"]
    verdict: Verdict
    commit: str
    parameters: Parameters  # of the best version afterwards
    latest_round: int  # the newest round at the time, which orders this among the rounds


class Adapter(Event):
    model: str
    version: int
    artifact: str
    trained_on: list[str]  # round ids; none after a warm start
    statistics: dict[str, float]


class Predictor(Event):
    artifact: str
    weights: dict[str, float]
    short: str
    long: str
    experiments: int
    trusted: bool
    errors: dict[str, dict[str, float]]  # by population, then by method


class History(Event):
    origin: str
    artifact: str


class SimulatedDay(Event):
    pass
