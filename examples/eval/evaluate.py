"""An experiment command that scores each version of a skill at once: `evaluate.py CASES AGENT...`.

The agent gets the skill and one question on standard input. A run's score is the share of its answers that
hold the expected words.
"""

import json
import subprocess
import sys
from pathlib import Path

# The gate needs a spread, or else enough equal runs: six of each are the fewest that pass with 8 arms.
RUNS = 6


def passes(agent: list[str], skill: str, case: dict[str, str]) -> bool:
    prompt = f"{skill}\nQuestion: {case['question']}"
    # An agent that fails stops the script, so that no failure is recorded as a score of zero.
    answer = subprocess.run(agent, input=prompt, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
    return case["expect"].lower() in answer.lower()


def main() -> None:
    cases, agent = json.loads(Path(sys.argv[1]).read_bytes()), sys.argv[2:]
    print("arm,score@1d")
    for arm in json.load(sys.stdin)["arms"]:
        skill = Path(arm["document"]).read_text(encoding="utf-8")
        for _ in range(RUNS):
            print(arm["arm"], sum(passes(agent, skill, case) for case in cases) / len(cases), sep=",")


if __name__ == "__main__":
    main()
