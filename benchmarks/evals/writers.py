"""What writes the peers' edits: one line for each failing case, put under the team that it belongs to."""

from evals.agents import remembered, sections
from skillrl.cases import Case, CaseResult
from skillrl.proposers.cases.prompts import topic_prompt
from skillrl.search.cases.feedback import Shown


def with_lines(task, skill, lines):
    """Add each (team, line) that fits the size budget. A line that stands under another team is moved."""
    head, teams = skill[: skill.index("\n## ")], sections(skill)
    for team, line in lines:
        if line in teams[team]:
            continue
        changed = {name: [old for old in own if old != line] + [line] * (name == team) for name, own in teams.items()}
        bodies = {name: "".join(f"- {text}\n" for text in own) for name, own in changed.items()}
        text = head + "".join(f"\n## {name}\n\n{body}" for name, body in bodies.items())
        if len(text.encode()) <= task.shape.max_bytes:
            skill, teams = text, changed
    return skill


class ScriptedWriter:
    """Stands in for an able model: it names the topic of any message without error, and trusts the feedback."""

    tokens = 0

    def __init__(self, task):
        self.task = task

    def lines(self, skill, failures):
        """`failures` are pairs of a case and its result."""
        return [(case["expected"], self.task.topics[case["input"]]) for case, _ in failures]


class LocalWriter:
    """skillrl's default model, with the prompt that skillrl gives it. It writes only while the skill has room."""

    def __init__(self, task):
        self.task, self.replies = task, {}

    @property
    def tokens(self):
        return sum(tokens for _, tokens in self.replies.values())

    def lines(self, skill, failures):
        lines, room = [], self.task.shape.max_bytes - len(skill.encode())
        for case, result in failures:
            if room > 40 and (sentence := self._sentence(case, result)):
                lines.append((case["expected"], sentence))
                room -= len(sentence.encode()) + 3
        return lines

    def _sentence(self, case, result):
        from skillrl.policy.writer import default_writers, load_writer

        if case["id"] not in self.replies:
            shown = Shown(Case(**case), CaseResult(result["score"], result["output"], result["feedback"]))
            prompt = topic_prompt(shown)
            names = tuple(default_writers())
            self.replies[case["id"]] = remembered([names, prompt], lambda: load_writer(names).write(*prompt))
        return self.replies[case["id"]][0]


WRITERS = {"scripted": ScriptedWriter, "local": LocalWriter}
