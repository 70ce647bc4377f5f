"""Stands in for a real agent, so that the example needs no key. It quotes the first rule that best fits."""

import re
import sys


def words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{3,}", text.lower()))


skill, _, question = sys.stdin.read().rpartition("Question:")
rules = [line for line in skill.splitlines() if line.startswith("- ")]
print(max(rules, key=lambda rule: len(words(rule) & words(question)), default=""))
