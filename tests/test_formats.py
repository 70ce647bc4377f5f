"""What a release has stored must open in every later one. The samples are never written again."""

import json
import shutil
from pathlib import Path

import pytest
from support import LOAD_UP_A_LITTLE, PARAMETERS, summary

from skillrl.loop.state.history import history_trials
from skillrl.loop.workspace import Workspace
from skillrl.store import eval_events, events
from skillrl.store.ledger import BRANCH

SAMPLES = Path(__file__).parent / "formats"


def restored(project, bundle):
    project.git("fetch", "--update-head-ok", str(SAMPLES / bundle), "refs/heads/*:refs/heads/*")
    project.git("reset", "--hard")
    return project


def unread_events(project):
    names = project.git("ls-tree", "-r", "--name-only", BRANCH, "rounds", "shared").split()
    kinds = {
        kind.label(): kind
        for kind in [*vars(events).values(), *vars(eval_events).values()]
        if isinstance(kind, type) and issubclass(kind, events.Event)
    }
    ledger = Workspace().ledger
    return len(names) - sum(len(ledger.all(kind)) for kind in kinds.values())


def test_a_format_2_repository_opens_whole(project):
    stored = restored(project, "2/repository.bundle")
    stored.configure(parameters=PARAMETERS)
    assert unread_events(stored) == 0 and stored.states() == {1: "decided", 2: "decided", 3: "open"}
    assert [entry["outcome"] for entry in stored.json("log")][:3] == ["promoted", "promoted", "rejected"]
    assert "search cases tried" in stored.run("blame", "notes/SKILL.md").out
    stored.record(summary(a1=1.1), "--round", 3)
    stored.run("promote")
    assert "set `load` to 0.2." in stored.best_text() and "Set `bid` to 0.9." in stored.best_text()


def test_a_format_1_repository_opens_whole(project):
    stored = restored(project, "1/repository.bundle")
    shutil.copytree(SAMPLES / "1/artifacts", project.root / ".git/skillrl/artifacts")
    assert unread_events(stored) == 0
    assert len(history_trials(Workspace())) == 30
    assert stored.states() == {1: "decided", 2: "decided", 3: "abandoned", 4: "early"}
    [arm] = stored.json("score")["arms"]
    assert arm["source"] == "predicted" and arm["interval"][0] < -0.05 < arm["interval"][1] < 0
    assert [line["text"] for line in stored.json("blame", "skills/feed.md") if line["arm"]] == [
        "- Set `bid` to 1.1.",
        "- Set `floor` to 0.3.",
    ]
    assert stored.propose(LOAD_UP_A_LITTLE, skill="skills/feed.md")["round"] == 5


def test_a_newer_ledger_is_refused(ads):
    ads.propose(LOAD_UP_A_LITTLE)
    ads.git("switch", BRANCH)
    file = next(ads.root.glob("rounds/*/*/*-round-*"))
    ads.commit({str(file): json.dumps({"format": events.FORMAT + 1})})
    ads.git("switch", "main")
    assert "Upgrade skillrl" in ads.refuses("status")


@pytest.fixture
def former_skills(project):
    """A format 1 ledger in which a SKILL.md and two of its reference files were three skills."""
    return restored(project, "1/folder.bundle")


def folder_texts(project):
    return "".join((project.root / "skills/ads" / name).read_text() for name in FOLDER_FILES)


FOLDER_FILES = ("SKILL.md", "references/floors.md", "references/copy.md")


def test_reference_files_that_were_skills_join_their_folder_with_their_rounds(former_skills):
    project, ledger = former_skills, former_skills.git("rev-parse", BRANCH).strip()
    [skill] = project.json("status")["skills"]
    assert [round["state"] for round in skill["rounds"]] == [*["decided"] * 4, "early", "open"]
    assert project.json("log")[0]["location"] == "references/floors.md#video:p1"
    for number in (5, 6):
        project.record(summary(a1=1.2, n=20_000 + number), "--round", number)
    project.run("promote", "--merge")
    for kept in ("Answer briefly.", "Wait 7 days.", "Start at 4 cents.", "Start at 5 cents.", "Lead with the brand."):
        assert kept in folder_texts(project)
    assert not project.git("diff", "--diff-filter=DM", "--name-only", ledger, BRANCH)
    project.clone("other")
    project.run("sync")
    assert project.git("branch", "--list", "skillrl/*").split() == ["skillrl/skills/ads/SKILL.md/best"]


def test_a_format_1_edit_goes_with_the_one_that_it_was_built_on(former_skills):
    project = former_skills
    for number in (1, 3):
        project.record(summary(a1=0.8, n=20_000 + number), "--round", number)
    assert [move["round"] for move in project.json("promote", expect=1)["reverted"]] == [1, 2, 3]
    project.run("promote", "--merge")
    assert "2 cents" in folder_texts(project) and "Answer at length." in folder_texts(project)
