"""The optimizer's adapter: its versions in the ledger, and its weights in the artifact store."""

from collections.abc import Mapping, Sequence

from skillrl.loop.workspace import Workspace
from skillrl.policy.model import Policy, default_model, load_policy
from skillrl.store.events import Adapter


def model_name(space: Workspace) -> str:
    return space.config.optimizer.model or default_model()


def latest_adapter(space: Workspace) -> Adapter | None:
    name = model_name(space)
    return next((adapter for adapter in reversed(space.ledger.all(Adapter)) if adapter.model == name), None)


def open_policy(space: Workspace, adapter: Adapter | None) -> Policy:
    settings = space.config.optimizer
    files = adapter and space.artifacts.get(adapter.artifact, "start again with `skillrl propose --new-adapter`")
    policy = load_policy(model_name(space), settings.lora_rank)
    if files:
        policy.load_adapter(files)
    else:
        policy.reset_adapter(settings.seed)
    return policy


def save_adapter(
    space: Workspace, policy: Policy, trained_on: Sequence[str] = (), statistics: Mapping[str, float] | None = None
) -> Adapter:
    """The weights are stored whole before the ledger names them."""
    previous = latest_adapter(space)
    adapter = Adapter(
        model=policy.name,
        version=previous.version + 1 if previous else 0,
        artifact=space.artifacts.put(policy.adapter_files()),
        trained_on=list(trained_on),
        statistics=dict(statistics or {}),
    )
    space.ledger.append([adapter], f"Save adapter {adapter.version}")
    return adapter
