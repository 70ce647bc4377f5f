"""Sampling 8 rollouts of 32 tokens and one update, beside TRL's GRPOTrainer. Each side runs in its own process.

python drpo_step.py [PROMPT_TOKENS...]

SKILLRL_BENCHMARK_MODEL names another model.
"""

import json
import os
import statistics
import sys
import time
from tempfile import mkdtemp

from harness import EXAMPLES, run

MODEL = os.environ.get("SKILLRL_BENCHMARK_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
RANK, ROLLOUTS, TOKENS = 8, 8, 32
REWARDS = [0.3, 0.9, 0.1, 0.5, 0.7, 0.2, 0.8, 0.4]
TRL_SIDES = ("trl-1", "trl-8")  # rollouts in one backward pass: the least memory, and the largest batch


def prompt_of(tokenizer, length, step):
    """Another one for each step, so that no cache from an earlier step helps."""
    text = f"{step} " + (EXAMPLES / "skills/bid.md").read_text() * 10
    return tokenizer(text, add_special_tokens=False).input_ids[:length]


def ours(length, activated):
    import numpy as np

    from skillrl.config.learning import Drpo
    from skillrl.document.actions import Edit
    from skillrl.policy.advantage import advantages
    from skillrl.policy.drpo import Group, update
    from skillrl.policy.grammar import Node
    from skillrl.policy.menu import Option
    from skillrl.policy.model import Build, Policy
    from skillrl.policy.sampling import Sampler

    class FixedLength(Sampler):
        def is_whole(self, text):
            return len(text) == TOKENS

    policy, settings = Policy(Build(MODEL, RANK, activated)), Drpo(steps=1)
    for step in range(4):
        prompt, start = prompt_of(policy.tokenizer, length, step), time.perf_counter()
        free_text = Node(option=Option("", Edit("_top", "append"), "prose", open_ended=True), unsampled=ROLLOUTS)
        rollouts = [sample.rollout for sample in FixedLength(policy, prompt, free_text, 1.0, step).draw(ROLLOUTS)]
        values = advantages(np.array(REWARDS), 0.5, np.zeros(ROLLOUTS), 0, settings).total.tolist()
        update(policy, Group(prompt, 1.0, rollouts, values, on_policy=True), settings)
        assert [len(rollout.tokens) for rollout in rollouts] == [TOKENS] * ROLLOUTS
        yield time.perf_counter() - start


def trl(length, at_once):
    import torch
    from datasets import Dataset
    from peft import LoraConfig
    from transformers import AutoTokenizer, TrainerCallback
    from trl import GRPOConfig, GRPOTrainer

    from skillrl.policy.precision import default_precision

    tokenizer, gpu, times = AutoTokenizer.from_pretrained(MODEL), torch.cuda.is_available(), []

    class Clock(TrainerCallback):
        def on_step_begin(self, *_, **__):
            times.append(time.perf_counter())

        def on_step_end(self, *_, **__):
            times[-1] = time.perf_counter() - times[-1]

    steps = 3 if gpu else 1  # on a CPU a step is too long for warming up to matter
    settings = GRPOConfig(
        mkdtemp(),
        num_generations=ROLLOUTS,
        per_device_train_batch_size=at_once,
        gradient_accumulation_steps=ROLLOUTS // at_once,
        max_completion_length=TOKENS,
        generation_kwargs={"min_new_tokens": TOKENS},
        max_steps=steps,
        beta=0.0,
        gradient_checkpointing=False,
        use_cpu=not gpu,
        bf16=gpu,
        model_init_kwargs={"dtype": getattr(torch, default_precision())},
        save_strategy="no",
        report_to=[],
    )
    prompts = Dataset.from_list([{"prompt": tokenizer.decode(prompt_of(tokenizer, length, n))} for n in range(steps)])
    lora = LoraConfig(task_type="CAUSAL_LM", r=RANK, lora_alpha=2 * RANK, target_modules=["o_proj", "down_proj"])
    GRPOTrainer(MODEL, lambda **_: REWARDS, settings, prompts, peft_config=lora, callbacks=[Clock()]).train()
    return times


def measure(side, length):
    import torch

    times = list(trl(length, int(side[4:])) if side.startswith("trl") else ours(length, side == "activated"))
    on_gpu = torch.cuda.max_memory_allocated() / 2**20 if torch.cuda.is_available() else None
    print(json.dumps([statistics.median(times[1:] or times), on_gpu]))


def compare(length):
    found = {}
    for side in ("activated", "ordinary", *TRL_SIDES):
        try:
            _, memory, printed = run([sys.executable, __file__, "--side", side, length], ".")
        except RuntimeError as error:
            print(f"{length} tokens, {side}: did not finish: {str(error)[-200:]}")
            continue
        seconds, on_gpu = json.loads(printed.splitlines()[-1])
        found[side] = seconds
        print(f"{length} tokens, {side}: {seconds:.2f} s, {on_gpu or memory:,.0f} MB", flush=True)
    best = min((found[side] for side in TRL_SIDES if side in found), default=float("nan"))
    print(f"{length} tokens: ordinary {best / found['ordinary']:.1f}x, default {best / found['activated']:.1f}x")
    return best / found["activated"]


if __name__ == "__main__":
    if sys.argv[1:2] == ["--side"]:
        measure(sys.argv[2], int(sys.argv[3]))
    else:
        ratios = {length: compare(length) for length in map(int, sys.argv[1:] or (256, 1024, 2048))}
        if 1024 in ratios:
            print(f"{ratios[1024]:.1f}")
