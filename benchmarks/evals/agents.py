"""The agents that follow a routing skill, and the meter that counts a method's case runs."""

import copy
import hashlib
import json
import random
import re
import sqlite3
from functools import cache, lru_cache

import numpy as np
from harness import RESULTS

from skillrl.document.embed import embed

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


def sections(skill):
    """The lines under each team's heading."""
    parts = re.split(r"^## +(.+)\n", skill, flags=re.MULTILINE)
    bodies = ([line.removeprefix("- ") for line in body.splitlines() if line.strip()] for body in parts[2::2])
    return dict(zip(parts[1::2], bodies, strict=True))


@cache
def _vector(text):
    return embed([text], None)[0]


def _nearest(texts, inputs):
    vectors = np.stack([_vector(text) for _, text in texts])
    return [texts[int(np.argmax(vectors @ _vector(message)))][0] for message in inputs]


def nearest_section(skill, inputs):
    return _nearest([(team, "\n".join([team, *lines])) for team, lines in sections(skill).items()], inputs)


def nearest_line(skill, inputs):
    return _nearest([(team, line) for team, lines in sections(skill).items() for line in [team, *lines]], inputs)


def remembered(key, compute):
    """A model's answer, kept on disk so that none is computed twice."""
    RESULTS.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256(json.dumps(key).encode()).hexdigest()
    with sqlite3.connect(RESULTS / "evals.sqlite", timeout=60, isolation_level=None) as store:
        store.execute("pragma synchronous = off")
        store.execute("create table if not exists answers (key text primary key, answer text)")
        if row := store.execute("select answer from answers where key = ?", [digest]).fetchone():
            return json.loads(row[0])
        answer = compute()
        if answer is not None:
            store.execute("insert or replace into answers values (?, ?)", [digest, json.dumps(answer)])
        return answer


@cache
def _model():
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).requires_grad_(False)
    return AutoTokenizer.from_pretrained(MODEL), model


@lru_cache(maxsize=4)
def _prefix(skill):
    tokenizer, model = _model()
    # As headed lists, the rules leave a model of this size near chance. It follows them as pairs, taken in turn.
    pairs = sorted((n, team, line) for team, lines in sections(skill).items() for n, line in enumerate(lines))
    rules = "".join(f"{line} => {team}\n" for _, team, line in pairs)
    text = f"Each message goes to the team that handles its topic.\n\n{rules}"
    return model.model(tokenizer(text, return_tensors="pt").input_ids, use_cache=True).cache


def _label_scores(skill, inputs):
    """The model's logit for each team's name. The messages share one pass, each masked from the others."""
    import torch

    (tokenizer, model), prefix = _model(), copy.deepcopy(_prefix(skill))
    rows = [tokenizer.encode(f"{message} =>") for message in inputs]
    owner, start = torch.tensor([n for n, row in enumerate(rows) for _ in row]), prefix.get_seq_length()
    mask = torch.cat([torch.ones(len(owner), start, dtype=torch.bool), (owner[:, None] == owner).tril()], 1)
    states = model.model(
        torch.tensor([[token for row in rows for token in row]]),
        attention_mask=mask[None, None],
        position_ids=torch.tensor([[start + n for row in rows for n in range(len(row))]]),
        cache=prefix,
    ).last_hidden_state[0]
    labels = model.lm_head.weight[[tokenizer.encode(f" {team}")[0] for team in sections(skill)]]
    return (states[np.cumsum(list(map(len, rows))) - 1].float() @ labels.float().T).tolist()


def language_model(skill, inputs):
    """The likeliest team, less the model's leaning towards each name on an empty message."""
    scores = {message: remembered([MODEL, skill, message], lambda: None) for message in ["N/A", *inputs]}
    unknown = [message for message, known in scores.items() if known is None]
    for first in range(0, len(unknown), 24):
        batch = unknown[first : first + 24]
        for message, row in zip(batch, _label_scores(skill, batch), strict=True):
            scores[message] = remembered([MODEL, skill, message], row.copy)
    teams = list(sections(skill))
    return [teams[int(np.argmax(np.subtract(scores[message], scores["N/A"])))] for message in inputs]


AGENTS = {"section": nearest_section, "line": nearest_line, "model": language_model}


def true_score(task, skill):
    answers = AGENTS[task.shape.agent](skill, [case["input"] for case in task.test])
    return float(np.mean([answer == case["expected"] for answer, case in zip(answers, task.test, strict=True)]))


class Meter:
    """Runs cases for one method. A case that has been run on a version costs nothing the second time."""

    def __init__(self, task):
        self.task, self.seen = task, set()

    @property
    def runs(self):
        return len(self.seen)

    def run(self, skill, cases):
        shape, results = self.task.shape, []
        for case, answer in zip(cases, AGENTS[shape.agent](skill, [case["input"] for case in cases]), strict=True):
            self.seen.add((skill, case["id"]))
            draw = random.Random(skill + case["id"])
            if draw.random() < shape.noise:
                answer = draw.choice(list(sections(skill)))
            right = answer == case["expected"]
            feedback = "Correct." if right else f"Sent to {answer}, but this belongs to {case['expected']}."
            results.append({"id": case["id"], "score": float(right), "output": answer, "feedback": feedback})
        return results
