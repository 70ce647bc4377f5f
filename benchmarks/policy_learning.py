"""What DRPO adds to a policy that writes free text. It trains on one data set, and is scored on skills from another.

python policy_learning.py [--quick]
"""

import sys
from statistics import fmean

from harness import mean_and_margin, saved
from lines import training
from lines.heuristics import HEURISTICS
from lines.problems import SCORING_SKILLS, problems

from skillrl.cases import CaseResult
from skillrl.policy.writer import default_writers, load_writer
from skillrl.proposers.cases.prompts import topic_prompt
from skillrl.search.cases.feedback import Shown

SEEDS = (4, 5, 6)  # none was used for tuning
BEFORE, AFTER = "135M, supervised steps", "135M, then DRPO"


def score(write, seed):
    """`write` gives a problem's lines. Each counts as it is, with no filter."""
    scored = problems("hwu64", SCORING_SKILLS, len(SCORING_SKILLS), seed)
    lines = [write(problem, 1000 * seed + number) for number, problem in enumerate(scored)]
    gains = [list(map(problem.gain, own)) for problem, own in zip(scored, lines, strict=True)]
    distinct = fmean(len(set(own)) for own in lines)
    return {"mean": fmean(map(fmean, gains)), "best": fmean(map(max, gains)), "distinct": distinct, "sample": lines[0]}


def policy_scores(seed):
    def write(problem, draw_seed):
        return [line.text for line in training.draw(policy, problem, draw_seed)]

    policy = training.warm_policy(seed)
    before = score(write, seed)
    training.train(policy, seed)
    return {BEFORE: before, AFTER: score(write, seed)}


def heuristic_scores(seed):
    return {name: score(write, seed) for name, write in HEURISTICS.items()}


def writer_scores(seed):
    def write(problem, _):
        return [writer.write(*topic_prompt(Shown(problem.failing[0], CaseResult(0))))[0]]

    writer = load_writer(tuple(default_writers()))
    return {f"{writer.name}, untrained": score(write, seed)}


def results_of(seed):
    kinds = {"policy": policy_scores, "heuristics": heuristic_scores, "writer": writer_scores}
    found = [saved(f"lines/{name}-{seed}", lambda scores=scores: scores(seed)) for name, scores in kinds.items()]
    return {label: result for results in found for label, result in results.items()}


def main():
    runs = [policy_scores(SEEDS[0])] if "--quick" in sys.argv else list(map(results_of, SEEDS))

    def cell(label, key):
        values = [run[label][key] for run in runs]
        return "{:.2f} ± {:.2f}".format(*mean_and_margin(values)) if len(runs) > 1 else f"{values[0]:.2f}"

    print("| Writer | Mean gain | Best of its lines | Distinct lines |\n|---|---|---|---|")
    for label in runs[0]:
        print(f"| {label} | {cell(label, 'mean')} | {cell(label, 'best')} | {cell(label, 'distinct')} |")
    print(f"{fmean(run[AFTER]['mean'] for run in runs) / fmean(run[BEFORE]['mean'] for run in runs):.1f}x")


if __name__ == "__main__":
    main()
