"""The base language model with its LoRA adapter, and the cache of its prompts."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import peft
import safetensors.torch
import torch
import transformers
from rapidfuzz.distance import Prefix
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from skillrl.config.learning import Optimizer
from skillrl.errors import SkillrlError
from skillrl.policy.adam import Adam
from skillrl.policy.precision import default_precision
from skillrl.terminal import say

LARGE_MODEL = "Qwen/Qwen3-8B"
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_MEDIUM_MODEL = "Qwen/Qwen3-4B"
_SIZES = {LARGE_MODEL: 16.4e9, _MEDIUM_MODEL: 8.1e9, SMALL_MODEL: 0.3e9}
# A card that is sold with 24 GB reports as little as 21.96 GiB. An ordinary adapter keeps the prompt's activations too.
_GIB_FOR_LARGE_MODEL = {True: 21, False: 38}
_PROSE_PARAMETERS = 10**9
# Those known to take a custom attention mask as it is, and to have a plain linear output layer.
_ARCHITECTURES = ("llama", "qwen2", "qwen3")
_CACHED_PROMPTS = 4
_TOKENS_WITH_GRADIENTS = {True: 1024, False: 3072}  # at most, with an activated adapter and with an ordinary one
# An activated adapter acts from the prompt's last tokens on, so the rest of the prompt is computed once.
INVOCATION_TOKENS = 3

Layers = list[tuple[Tensor, Tensor]]


def default_model(activated: bool = True) -> str:
    return model_for(torch.cuda.mem_get_info()[1] / 2**30 if torch.cuda.is_available() else 0, activated)


def model_for(gpu_gib: float, activated: bool) -> str:
    if gpu_gib >= _GIB_FOR_LARGE_MODEL[activated]:
        return LARGE_MODEL
    return _MEDIUM_MODEL if gpu_gib >= _GIB_FOR_LARGE_MODEL[True] else SMALL_MODEL


@dataclass(frozen=True)
class Build:
    """What a policy is made from."""

    name: str
    rank: int = 8
    activated: bool = True
    precision: str | None = None
    checkpointing: bool | None = None

    @classmethod
    def of(cls, settings: Optimizer) -> Build:
        activated = settings.adapter == "activated"
        name = settings.model or default_model(activated)
        return cls(name, settings.lora_rank, activated, settings.precision, settings.gradient_checkpointing)


@lru_cache(maxsize=1)
def load_policy(build: Build) -> Policy:
    return Policy(build)


def _reopen(build: Build, files: Mapping[str, bytes]) -> Policy:
    policy = load_policy(build)
    policy.load_adapter(files)
    return policy


class Policy:
    def __init__(self, build: Build) -> None:
        transformers.logging.set_verbosity_error()
        self.build, self.name, rank = build, build.name, build.rank
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.dtype = getattr(torch, build.precision or default_precision())
        self.tokenizer, base = open_model(self.name, self.dtype, check=_check_architecture)
        self.writes_prose = base.num_parameters() >= _PROSE_PARAMETERS
        self.context = base.config.max_position_embeddings
        lora = peft.LoraConfig(
            task_type="CAUSAL_LM", r=rank, lora_alpha=2 * rank, target_modules=["o_proj", "down_proj"]
        )
        # Evaluation mode throughout: dropout would make π differ from the π_old that sampled.
        self.model = peft.get_peft_model(base.to(self.device), lora).eval()
        self.backbone, self.output_weights = base.model, base.get_output_embeddings().weight
        self.trainable = [weight for weight in self.model.parameters() if weight.requires_grad]
        self.adam = Adam(self.trainable)
        self._prompts: dict[tuple[int, ...], Layers] = {}
        if self._memory_is_short(base.config) if build.checkpointing is None else build.checkpointing:
            # The feed-forward blocks hold most activations, and unlike attention they write to no cache.
            for layer in self.backbone.layers:
                layer.mlp.forward = partial(checkpoint, layer.mlp.forward, use_reentrant=False)

    def _memory_is_short(self, config: Any) -> bool:
        per_token = config.num_hidden_layers * (12 * config.hidden_size + 6 * config.intermediate_size)
        needed = per_token * self.dtype.itemsize * _TOKENS_WITH_GRADIENTS[self.build.activated]
        return self.device.type == "cuda" and needed > torch.cuda.mem_get_info()[0]

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the adapter, and loads the base model itself."""
        return _reopen, (self.build, self.adapter_files())

    def encode(self, texts: list[str]) -> list[list[int]]:
        """Text that spells a special token stays text."""
        return self.tokenizer(texts, add_special_tokens=False, split_special_tokens=True).input_ids if texts else []

    def chat(self, message: str) -> list[int]:
        slot = "\x00"
        frame = f"{slot}\n\nEdit:\n"
        if self.tokenizer.chat_template:
            turns = [{"role": "user", "content": slot}]
            frame = self.tokenizer.apply_chat_template(
                turns, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        before, after = (self.tokenizer.encode(part, add_special_tokens=False) for part in frame.split(slot))
        return [*before, *self.encode([message])[0], *after]

    def prompt_layers(self, tokens: Sequence[int]) -> Layers:
        """The prompt's keys and values. Unless the adapter acts on them, only what is not cached is computed."""
        if not self.build.activated:
            return self._extend([], tokens)
        key = tuple(tokens)
        layers = self._prompts.pop(key, None) or self._compute(key)
        self._prompts[key] = layers
        if len(self._prompts) > _CACHED_PROMPTS:
            del self._prompts[next(iter(self._prompts))]
        return layers

    @torch.no_grad()
    def _compute(self, tokens: tuple[int, ...]) -> Layers:
        shared = {key: Prefix.similarity(key, tokens[:-1]) for key in self._prompts}
        known = max(shared.values(), default=0)
        nearest = self._prompts[max(shared, key=shared.__getitem__)] if known else []
        with self.model.disable_adapter():
            return self._extend(
                [(keys[:, :, :known], values[:, :, :known]) for keys, values in nearest], tokens[known:]
            )

    def _extend(self, layers: Layers, tokens: Sequence[int]) -> Layers:
        cache = new_cache(layers)
        self.backbone(torch.tensor([tokens], device=self.device), cache=cache, use_cache=True)
        return [(layer.keys, layer.values) for layer in cache.layers]

    def reset_adapter(self, seed: int) -> None:
        """A new adapter, which changes nothing yet."""
        self.adam.restore(None)
        generator = torch.Generator().manual_seed(seed)
        for name, weight in self.model.named_parameters():
            if weight.requires_grad:
                bound = weight.shape[1] ** -0.5 if "lora_A" in name else 0
                weight.data.copy_(torch.empty(weight.shape).uniform_(-bound, bound, generator=generator))

    def load_adapter(self, files: Mapping[str, bytes]) -> None:
        saved = json.loads(files["adapter_config.json"])
        rank, activated = saved["r"], bool(saved["alora_invocation_tokens"])
        if (rank, activated) != (self.build.rank, self.build.activated):
            raise SkillrlError(
                f"The adapter was made with optimizer.lora_rank: {rank} and optimizer.adapter: "
                f"{'activated' if activated else 'ordinary'}. Set them back, or run `skillrl propose --new-adapter`."
            )
        peft.set_peft_model_state_dict(self.model, safetensors.torch.load(files["adapter_model.safetensors"]))
        self.adam.restore(files.get("adam.safetensors"))

    def adapter_files(self) -> dict[str, bytes]:
        """A standard PEFT folder, with Adam's moments."""
        config = self.model.peft_config["default"].to_dict()
        config["alora_invocation_tokens"] = self.chat("")[-INVOCATION_TOKENS:] if self.build.activated else None
        weights = peft.get_peft_model_state_dict(self.model, save_embedding_layers=False)
        return {
            "adapter_config.json": json.dumps(config, default=sorted, indent=1).encode(),
            "adapter_model.safetensors": safetensors.torch.save(weights),
            "adam.safetensors": self.adam.moments(),
        }


def new_cache(layers: Layers) -> Any:
    cache = transformers.DynamicCache()
    for index, (keys, values) in enumerate(layers):
        cache.update(keys, values, index)
    return cache


def _check_architecture(name: str, config: Any) -> None:
    if config.model_type not in _ARCHITECTURES or getattr(config, "sliding_window", None):
        raise SkillrlError(
            f"optimizer.model: {name} is a {config.model_type} model. Choose one with full attention "
            f"from the families {', '.join(_ARCHITECTURES)}."
        )


def open_model(
    name: str, dtype: torch.dtype, size: float | None = None, check: Callable[[str, Any], None] | None = None
) -> tuple[Any, Any]:
    """A model's tokenizer and weights. `size` is announced with a download, and `check` sees the config before it."""

    def load(cached_only: bool) -> tuple[Any, Any]:
        config = transformers.AutoConfig.from_pretrained(name, local_files_only=cached_only)
        if check:
            check(name, config)
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype, local_files_only=cached_only)
        return transformers.AutoTokenizer.from_pretrained(name, local_files_only=cached_only), model

    try:
        transformers.logging.disable_progress_bar()
        try:
            return load(cached_only=True)
        except OSError:
            if Path(name).exists():
                raise
            size = size or _SIZES.get(name)
            say(f"Downloading {name}, once" + (f" ({size / 1e9:.1f} GB)" if size else ""))
            transformers.logging.enable_progress_bar()
            return load(cached_only=False)
    except (OSError, ValueError) as error:
        raise SkillrlError(
            f"The model {name} could not be loaded ({str(error).splitlines()[0][:200]}). "
            "Check the network, or set optimizer.model to another model or a local folder."
        ) from error
