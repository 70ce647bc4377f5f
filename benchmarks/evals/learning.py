"""Whether training the policy saves case runs in the whole loop. Usage: python -m evals.learning"""

from harness import mean_and_margin

from evals.ours import our_result

TASK, SEEDS = "noisy", (4, 5, 6)
ROWS = [("learning policy", 400), ("warm-started policy", 600), ("none", 400), ("none", 600)]

print("| Writer | Budget | Score | Case runs |\n|---|---|---|---|")
for writer, budget in ROWS:
    results = [our_result(TASK, seed, writer, budget) for seed in SEEDS]
    (score, margin), (runs, _) = (mean_and_margin([result[key] for result in results]) for key in ("score", "runs"))
    print(f"| {writer} | {budget} | {score:.3f} ± {margin:.3f} | {runs:.0f} |", flush=True)
