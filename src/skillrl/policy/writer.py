"""The local model that writes a sentence for a failing case."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import psutil
import torch
import transformers
from rapidfuzz.distance import Prefix

from skillrl.errors import SkillrlError
from skillrl.policy.model import LARGE_MODEL, default_model, open_model
from skillrl.policy.precision import default_precision, multiply_in_float32
from skillrl.terminal import say

# Best first, each with its size in bfloat16. Smaller models do not write sentences that are worth a run.
CPU_WRITERS = {"HuggingFaceTB/SmolLM3-3B": 6.2e9, "HuggingFaceTB/SmolLM2-1.7B-Instruct": 3.4e9}
_MEMORY_PER_BYTE = 2  # the agent under test needs room too
_LONGEST_REPLY = 60
_SYSTEM = "You edit instructions."


def default_writers() -> list[str]:
    """The models that this machine's memory holds, best first."""
    memory = psutil.virtual_memory().total
    on_cpu = [name for name, size in CPU_WRITERS.items() if size * _MEMORY_PER_BYTE <= memory]
    return [LARGE_MODEL, *on_cpu] if default_model() == LARGE_MODEL else on_cpu


@dataclass
class LocalWriter:
    name: str
    tokenizer: Any
    model: Any
    _cache: Any = None  # of the last prompt, whose beginning the next one shares
    _cached: list[int] = field(default_factory=list)

    def write(self, prompt: str, opening: str) -> tuple[str, int]:
        """The quotation after `opening`, empty if it did not end, and the tokens that were read and written.

        The reply is begun for the model, which then writes no preamble.
        """
        for special in self.tokenizer.added_tokens_encoder:
            prompt = prompt.replace(special, " ") if special.strip() else prompt
        text = f"{prompt}\n\n"
        if template := self.tokenizer.chat_template:
            # SmolLM3 otherwise puts today's date and a long preamble before the system message.
            system = _SYSTEM + " /system_override" * ("/system_override" in template)
            turns = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
            text = self.tokenizer.apply_chat_template(
                turns, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        inputs = self.tokenizer(f'{text}{opening} "', add_special_tokens=False, return_tensors="pt").to(
            self.model.device
        )
        [tokens] = self.model.generate(
            **inputs,
            cache=self._cache_for(inputs.input_ids[0].tolist()),
            max_new_tokens=_LONGEST_REPLY,
            do_sample=False,
            stopping_criteria=[lambda ids, *_, **__: torch.tensor([self._ends(ids[0, inputs.input_ids.shape[1] :])])],
        )
        written = tokens[inputs.input_ids.shape[1] :]
        reply = self._decode(written) if len(written) < _LONGEST_REPLY else ""
        return reply[: quotation_end(reply)].strip(), len(tokens)

    def _cache_for(self, prompt: list[int]) -> Any:
        """The keys and values of what this prompt shares with the last one, where the model can go back to them."""
        shared = Prefix.similarity(self._cached, prompt[:-1])
        if shared and all(type(layer) is transformers.DynamicLayer for layer in self._cache.layers):
            self._cache.crop(min(0, shared - self._cache.get_seq_length()))
        else:
            self._cache = transformers.DynamicCache(config=self.model.config)
        self._cached = prompt
        return self._cache

    def _decode(self, tokens: torch.Tensor) -> str:
        return self.tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)

    def _ends(self, tokens: torch.Tensor) -> bool:
        return quotation_end(self._decode(tokens)) is not None


def quotation_end(reply: str) -> int | None:
    """Where a quotation that was opened before the reply ends. It may hold quotations of its own."""
    is_inner = False
    for mark in re.finditer(r'["\n]', reply):
        opens = not is_inner and reply[: mark.start()][-1:] in ("", " ", "(", "[", "{", "`", "=")
        if mark[0] == "\n" or not (opens or is_inner):
            return mark.start()
        is_inner = opens
    return None


@lru_cache(maxsize=1)
def load_writer(names: tuple[str, ...]) -> LocalWriter:
    """The first of these models that loads."""
    transformers.logging.set_verbosity_error()
    name, *others = names
    try:
        tokenizer, model = open_model(name, torch.bfloat16, CPU_WRITERS.get(name))
    except SkillrlError as error:
        if not others:
            raise
        say(f"{error} Trying {others[0]}.")
        return load_writer(tuple(others))
    say(f"Writer: {name}")
    if default_precision() == "float32":
        multiply_in_float32(model)
    return LocalWriter(name, tokenizer, model.to("cuda" if torch.cuda.is_available() else "cpu"))
