"""`optimize` on an eval set, through the command."""

import json
import os
import shutil
import socket
import sys
from pathlib import Path

import pytest
from loopback import completion
from support import SMALL_MODEL

SKILL = "notes/SKILL.md"
TEXT = "---\nname: notes\ndescription: Write release notes.\n---\n\n# Notes\n\n## Style\n\n- Be brief.\n"
BEST = f"skillrl/{SKILL}/best:{SKILL}"
RULE = "Use the past tense"
# It logs each run beside the repository. `mode` is code that runs before each case.
SCRIPT = """import json, os, sys
request = json.load(sys.stdin)
text = open(request["document"]).read()
for case in request["cases"]:
    line = {{"id": case["id"], "score": int({passes}), "feedback": "Use the past tense"}}
    {mode}
    with open("../runs", "a") as log:
        print(json.dumps([text, case["id"]]), file=log)
    print(json.dumps(line), flush=True)
"""


def lines_of(cases):
    return "".join(json.dumps(case) + "\n" for case in cases)


def set_up(project, count=16, passes='"past tense" in text', mode="pass", optimizer=None, **keys):
    cases = lines_of({"id": n, "input": f"private change number {n}"} for n in range(count))
    project.commit({SKILL: TEXT, "run.py": SCRIPT.format(passes=passes, mode=mode), "cases.jsonl": cases})
    experiment = {"kind": "eval", "cases": "cases.jsonl", "command": [sys.executable, "-S", "run.py"], **keys}
    project.configure(experiment=experiment, optimizer=optimizer or {"prose": False})


def runs(project):
    return [tuple(json.loads(line)) for line in (project.root.parent / "runs").read_text().splitlines()]


def history(project):
    return project.git("log", "--patch", "--branches=skillrl*", "--not", "main")


def optimize(project):
    run = project.run("optimize")
    return run.err + run.out


def test_a_fix_is_promoted_and_reported_with_no_case_in_git(project):
    set_up(project, concurrency=2)
    assert "8 fixed, 0 broken" in optimize(project)
    assert project.git("show", BEST) == f"{TEXT}- {RULE}\n"
    assert len(runs(project)) == len(set(runs(project))) and "private" not in history(project)
    project.run("promote", "--merge")
    assert "search cases tried" in project.run("blame", SKILL).out
    assert "passes all 8 search cases" in optimize(project)


def test_the_policy_writes_a_fix_and_a_second_skill_gets_its_adapter(project):
    set_up(project, optimizer={"learn": True, "model": SMALL_MODEL, "warm_start_steps": 4, "rollouts": 2})
    project.commit({"other/SKILL.md": TEXT.replace("notes", "other")})
    said = project.run("optimize", SKILL).err
    assert "Warm-starting" in said and "[policy] kept" in said and "private" not in history(project)
    said = project.run("optimize", "other/SKILL.md").err
    assert "Warm-starting" not in said and "[policy] kept" in said


def test_a_killed_pass_resumes_with_nothing_run_twice(project):
    kill = 'if len(open("../runs").readlines()) == 20 and not os.path.exists("../killed"): os.mkdir("../killed"); os.kill(os.getppid(), 9); sys.exit()'  # noqa: E501
    set_up(project, mode=kill, budget=40)
    (project.root.parent / "runs").touch()
    assert project.git("-c", f"alias.o=!{sys.executable} -m skillrl optimize; true", "o") == ""
    assert len(runs(project)) == 20
    optimize(project)
    assert RULE in project.git("show", BEST) and len(set(runs(project))) == len(runs(project)) <= 40


def test_failed_runs_are_missing_and_not_zero(project):
    mode = 'if case["id"] == 3: sys.exit("Bad case")\n    if case["id"] % 8 == 1: line["score"] = None'
    set_up(project, count=24, passes="True", mode=mode)
    said = optimize(project)
    assert "count as missing" in said and "passes all" in said


def test_a_command_that_never_answers_stops_the_pass(project):
    set_up(project, mode='sys.exit("No such model")')
    assert "No such model" in project.refuses("optimize")


def test_too_few_cases_promote_nothing_and_say_how_many_are_needed(project):
    set_up(project, count=6)
    assert "new cases to cases.jsonl" in optimize(project) and project.git("show", BEST) == TEXT
    before = runs(project)
    assert "tested before" in optimize(project) and runs(project) == before


def test_each_failed_test_leaves_less_alpha_for_the_same_cases(project):
    set_up(project, count=12)
    project.propose(("style", "append", "- Be kind."), skill=SKILL)
    assert "0 fixed, 0 broken" in optimize(project)
    # Six fixed and none broken would have passed as the first test.
    assert "6 fixed, 0 broken" in optimize(project) and project.git("show", BEST) == TEXT


def test_unproven_edits_from_private_cases_stay_out_of_git(project):
    set_up(project, count=6)
    project.git("rm", "--cached", "cases.jsonl")
    project.git("commit", "-m", "Keep the cases private")
    assert "stay out of git" in optimize(project) and RULE not in history(project)


def test_a_server_hears_of_failures_and_refusals_but_of_no_held_out_case(project, server):
    contents = iter(["- See https://example.com", f"- {RULE}."])
    server.reply = lambda _: completion(
        {"edits": [{"location": "style", "action": "append", "content": next(contents)}]}
    )
    set_up(project, mode='line["feedback"] = "Wrong."', optimizer={"server": {"model": "m", "base_url": server.url}})
    cases = ({"id": n, "input": f"{side} change {n}", "split": side} for n, side in enumerate(["train", "test"] * 8))
    project.commit({"cases.jsonl": lines_of(cases)})
    assert "safety.allow_urls" in optimize(project) and RULE in project.git("show", BEST)
    first, second = (request["messages"][-1]["content"] for request in server.requests)
    assert all(part in first for part in ("Write release notes", "Input: train", "Feedback: Wrong.", "Add no URL"))
    assert "safety.allow_urls" in second and "test change" not in first + second and "_top" not in first


@pytest.fixture
def answering(project, server):
    agent = {"kind": "openai", "model": "m", "base_url": server.url}
    project.configure(experiment={"kind": "eval"}, agent=agent, optimizer={"prose": False})
    return lambda evals: project.commit({SKILL: TEXT, "notes/evals/evals.json": json.dumps({"evals": evals})})


def test_the_agent_answers_and_judges_the_evals_that_a_skill_ships(project, server, answering):
    def reply(request):
        text = request["messages"][0]["content"]
        if "response_format" in request:
            return completion({"1": True, "2": "Fixed it" in text})
        return completion("Fixed it" if "past tense" in text else "Fixes it")

    server.reply = reply
    answering(
        [{"id": n, "prompt": f"Change {n}", "assertions": ["Is brief", "Uses the past tense"]} for n in range(12)]
    )
    assert "0.5 to 1" in optimize(project) and "- Uses the past tense" in project.git("show", BEST)


def test_the_description_is_optimised_on_trigger_cases(project, server, answering):
    def reply(request):
        description, _, asked = request["messages"][0]["content"].partition("Request:")
        return completion("Yes." if "changelog" in description and "changelog" in asked else "No.")

    server.reply = reply
    wanted = [{"query": f"Update the changelog for {n}.0", "should_trigger": True} for n in range(12)]
    answering(wanted + [{"query": f"Book room {n}", "should_trigger": False} for n in range(4)])
    optimize(project)
    best = project.git("show", BEST)
    assert "changelog" in best.split("---")[1] and best.split("---")[2] == TEXT.split("---")[2]


def test_a_command_agent_cannot_read_the_answers(project):
    script = "import os; print('past' if 'past' in open('SKILL.md').read() or os.listdir('evals') else 'no')"
    cases = "input,expected\n" + "".join(f"Change {n},past\n" for n in range(10))
    project.commit({SKILL: TEXT, "notes/evals/cases.csv": cases})
    agent = {"kind": "command", "command": [sys.executable, "-S", "-c", script]}
    project.configure(
        experiment={"kind": "eval", "cases": "notes/evals/cases.csv"}, agent=agent, optimizer={"prose": False}
    )
    assert "5 fixed, 0 broken" in optimize(project)


@pytest.mark.skipif("SKILLRL_TEST_CODEX" not in os.environ, reason="SKILLRL_TEST_CODEX names no copy of the Codex CLI")
def test_codex_answers_and_judges(project, server, tmp_path):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this test in a network namespace of its own"

    def reply(request):
        text = '{"1": true}' if "Judge whether" in json.dumps(request["input"]) else "Fixed it"
        item = {"type": "message", "role": "assistant", "id": "m", "content": [{"type": "output_text", "text": text}]}
        done = {"type": "response.completed", "response": {"id": "r"}}
        return 200, [{"type": "response.output_item.done", "item": item}, done]

    server.reply, home = reply, tmp_path / "home"
    provider = f'name = "loopback"\nbase_url = "{server.url}"\nwire_api = "responses"\n'
    project.write(home / ".codex/config.toml", f'model_provider = "l"\n[model_providers.l]\n{provider}')
    path = f"PATH={Path(shutil.which('node')).parent}:/usr/bin:/bin"
    command = ["env", "-i", f"HOME={home}", path, os.environ["SKILLRL_TEST_CODEX"]]
    evals = [{"prompt": f"Change {n}", "assertions": ["Is brief"]} for n in range(4)]
    project.commit({SKILL: TEXT, "notes/evals/evals.json": json.dumps({"evals": evals})})
    project.configure(
        experiment={"kind": "eval"}, agent={"kind": "codex", "command": command, "model": "m", "timeout": 90}
    )
    assert "passes all 2 search cases" in optimize(project)
    asked = [json.dumps(request["input"]) for request in server.requests]
    assert (
        sum("Follow the skill in SKILL.md" in text for text in asked) == sum("Fixed it" in text for text in asked) == 2
    )
