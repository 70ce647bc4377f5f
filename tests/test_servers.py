import json
import os
import re
import shutil
import socket
import sys
import threading
from pathlib import Path

import pytest
from loopback import completion
from support import BID_UP, LOAD_UP, LOAD_UP_A_LITTLE, SKILL, edit_flags, summary

KEY = "sk-test-0123456789"


def settings_in(prompt):
    return {name: float(value) for name, value in re.findall(r"`(\w+)` to ([\d.]+\d)", prompt)}


def follow_the_skill(request):
    if request.keys() & {"temperature", "max_tokens"}:
        return 400, {"error": {"message": "Unsupported parameter for a reasoning model"}}
    return completion(settings_in(request["messages"][0]["content"]))


@pytest.fixture
def served(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.reply = follow_the_skill
    return lambda **keys: project.with_skill(agent={"kind": "openai", "model": "m", "base_url": server.url, **keys})


def test_arms_are_asked_side_by_side_and_only_once(served, server):
    both_arms = threading.Barrier(2, timeout=20)

    def reply(request):
        if len(server.requests) > 1:
            both_arms.wait()
        return follow_the_skill(request)

    server.reply, project = reply, served()
    for _ in range(2):
        assert [arm["parameters"]["load"] for arm in project.propose(LOAD_UP, BID_UP)["arms"]] == [0.2, 0.15]
    assert [request["authorization"] for request in server.requests] == [f"Bearer {KEY}"] * 3


def test_a_rate_limit_is_waited_out_a_bounded_number_of_times(served, server):
    project = served(retries=2)
    server.reply = lambda request: (429, {"error": {"message": "Slow down"}})
    assert "Slow down" in project.refuses("propose", SKILL, *edit_flags(LOAD_UP)) and len(server.requests) == 3
    server.reply = lambda request: (429, {}) if len(server.requests) == 4 else follow_the_skill(request)
    assert project.propose(LOAD_UP)["round"] == 1


def test_a_login_failure_stops_the_pass_and_shows_no_key(served, server):
    server.reply = lambda request: (401, {"error": {"message": f"Incorrect API key provided: {KEY}"}})
    project = served()
    message = project.refuses("optimize")
    assert "Incorrect API key" in message and KEY not in message and not project.states()


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (completion({"load": 0.9}), "outside its range"),
        (completion("{}", "length"), "cut short"),
        (completion("no"), "JSON"),
    ],
)
def test_bad_answers_are_refused(served, server, reply, message):
    server.reply = lambda request: reply
    assert message in served().refuses("propose", SKILL, *edit_flags(LOAD_UP))


def test_the_cap_on_calls(served, server):
    assert "max_calls" in served(max_calls=3).refuses("propose", SKILL, *edit_flags(LOAD_UP, BID_UP, LOAD_UP_A_LITTLE))
    assert len(server.requests) == 1


def test_a_command_sees_only_its_own_version_and_a_changed_script_is_asked_again(project):
    script = "import os, json; assert os.listdir() == ['ads.md']; print(json.dumps({'load': %s}))"
    project.with_skill(agent={"kind": "command", "command": [sys.executable, "agent.py"]})
    for load in (0.1, 0.12):
        project.write("agent.py", script % load)
        assert project.propose(BID_UP)["control_parameters"]["load"] == load


def test_a_command_is_stopped_at_its_time_limit(project):
    project.with_skill(agent={"kind": "command", "command": ["sh", "-c", "sleep 600; true"], "timeout": 0.2})
    assert "agent.timeout" in project.refuses("propose", SKILL, *edit_flags(BID_UP))


def test_a_servers_edits_are_checked_and_its_winner_teaches_the_adapter(project, server, tiny_model):
    def edits(*texts):
        return {"edits": [{"location": "notes:p1", "action": "append", "content": text} for text in texts]}

    replies = [
        completion(edits("Cut"), "length"),
        completion(edits("See https://example.com", 7)),
        completion(edits("Be brief.", "Ask.")),
    ]
    server.reply = lambda request: replies.pop(0)
    writer = {"model": "m", "base_url": server.url, "arms": 2}
    project.with_skill(parameters={}, optimizer={"model": tiny_model, "server": writer})
    arms = project.json("propose", SKILL, "-n", 4)["arms"]
    assert [(arm["origin"], arm["content"]) for arm in arms[:2]] == [("server", "Be brief."), ("server", "Ask.")]
    assert [arm["origin"] for arm in arms[2:]] == ["policy"] * 2
    assert "[notes:p1] Check the dashboard" in server.requests[0]["messages"][0]["content"]
    project.record(summary(a1=1.3, a2=1.0, a3=1.1, a4=0.9))
    project.run("promote")
    assert [update["training"] for update in project.json("train", "drpo")["updates"]] == ["drpo", "supervised"]
    project.run("train", "drpo", expect=1)


@pytest.mark.skipif("SKILLRL_TEST_SERVER" not in os.environ, reason="SKILLRL_TEST_SERVER names no local model server")
def test_a_real_model_server(project):
    server = {
        "model": "local",
        "base_url": os.environ["SKILLRL_TEST_SERVER"],
        "options": {"max_tokens": 200, "repeat_penalty": 1.2},
    }
    project.with_skill(parameters={}, optimizer={"server": server})
    assert {arm["origin"] for arm in project.json("propose", SKILL, "-n", 1)["arms"]} == {"server"}
    # A small model's numbers are arbitrary; what counts is that they arrive.
    wide = {name: {"min": -1e300, "max": 1e300, "default": 1} for name in ("load", "bid", "floor")}
    project.configure(parameters=wide, agent={"kind": "openai", **server})
    assert project.propose(LOAD_UP)["arms"][0]["parameters"].keys() == wide.keys()


@pytest.mark.skipif("SKILLRL_TEST_CODEX" not in os.environ, reason="SKILLRL_TEST_CODEX names no copy of the Codex CLI")
def test_the_codex_cli(project, server, tmp_path):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this test in a network namespace of its own"

    def reply(request):
        text = json.dumps(settings_in(json.dumps(request["input"])))
        item = {"type": "message", "role": "assistant", "id": "m", "content": [{"type": "output_text", "text": text}]}
        done = {"type": "response.completed", "response": {"id": "r"}}
        return 200, [{"type": "response.output_item.done", "item": item}, done]

    home = tmp_path / "home"
    (home / ".codex").mkdir(parents=True)
    provider = f'name = "loopback"\nbase_url = "{server.url}"\nwire_api = "responses"\n'
    retries = "request_max_retries = 0\nstream_max_retries = 0\n"
    (home / ".codex/config.toml").write_text(f'model_provider = "l"\n[model_providers.l]\n{provider}{retries}')
    path = f"PATH={Path(shutil.which('node')).parent}:/usr/bin:/bin"
    command = ["env", "-i", f"HOME={home}", path, os.environ["SKILLRL_TEST_CODEX"]]
    project.with_skill(agent={"kind": "codex", "command": command, "model": "m", "timeout": 60})
    server.reply = reply
    assert [arm["parameters"]["load"] for arm in project.propose(LOAD_UP, BID_UP)["arms"]] == [0.2, 0.15]
    assert server.requests[0]["text"]["format"]["schema"]["required"] == ["load", "bid", "floor"]
    assert "read-only" in json.dumps(server.requests[0])
    server.reply = lambda request: (401, {"error": {"message": "Please log in"}})
    assert "Please log in" in project.refuses("propose", SKILL, *edit_flags(LOAD_UP_A_LITTLE))
