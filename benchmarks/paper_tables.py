"""The paper's Tables 2, 4 and 7, and a sweep of DRPO's weights on other skills.

python paper_tables.py [sweep]
"""

import sys
from functools import partial

from harness import mean_and_margin, saved
from lines.methods import Method, scores, trained

NOISES = {"clean": 0.0, "noisy": 1.0}
GRPO = {"advantage": "grpo"}
TABLES = {
    "DRPO": Method(),
    "DRPO, Eq. 14 as written": Method(drpo={"advantage": "paper"}),
    "GRPO": Method(drpo=GRPO),
    "SAGE": Method("sage", {"kl_weight": 0}),
    "SKILLRL": Method("skillrl", GRPO),
    "SkillOpt": Method("frozen"),
    "Without MN": Method(drpo={"mad": False}),
    "Without RR": Method(drpo={"alpha": 1}),
    "Without EC": Method(drpo={"edit_penalty": 0}),
    **{f"{count} rollouts": Method(rollouts=count) for count in (4, 6, 10)},
}
WEIGHTS = {"alpha": (0.2, 0.8, 1), "edit_penalty": (0, 2), "kl_weight": (0, 0.5), "entropy_weight": (0, 0.1)}
CENTRE = {"alpha": 0.5, "edit_penalty": 0.5}
SWEEP = {
    "The centre": Method(drpo=CENTRE),
    **{f"{name} {value}": Method(drpo=CENTRE | {name: value}) for name, values in WEIGHTS.items() for value in values},
    **{f"eta {value}": Method(drpo=CENTRE, eta=value) for value in (0, 1)},
}


def result(method, noise, others, seed):
    adapter = trained(method, noise, seed)
    own, other = (scores(adapter, problems, noise, seed) for problems in ("training", others))
    return {"own": own["mean"], "kept": own["kept"], "other": other["mean"]}


def print_table(methods, others, seeds):
    print("| Method |", " | ".join(f"{name}: own | Kept of 8 | Other" for name in NOISES), "|\n" + "|---" * 7 + "|")
    for name, method in methods.items():
        cells = []
        for noise in NOISES.values():
            runs = [saved(f"lines/{name}-{noise}-{s}", partial(result, method, noise, others, s)) for s in seeds]
            cells += ["{:.2f} ± {:.2f}".format(*mean_and_margin([run[key] for run in runs])) for key in runs[0]]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    if "sweep" in sys.argv:
        print_table(SWEEP, "tuning", range(100, 104))
    else:
        print_table(TABLES, "scoring", range(1, 6))
