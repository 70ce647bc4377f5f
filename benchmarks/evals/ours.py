"""skillrl through its installed command. The agent and the scripted writer are servers on loopback."""

import json
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from harness import SKILLRL, repository, saved

from evals.agents import Meter, true_score
from evals.tasks import make_task
from evals.writers import ScriptedWriter

CLIENT = b"""import socket, sys
request = sys.stdin.buffer.read()
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as server:
    server.sendall(b"POST /run HTTP/1.0\\r\\nContent-Length: %d\\r\\n\\r\\n" % len(request) + request)
    sys.stdout.buffer.write(server.makefile("rb").read().partition(b"\\r\\n\\r\\n")[2])
"""
SETTINGS = {
    "none": {"optimizer": {"prose": False}},
    "learning policy": {"optimizer": {"learn": True}},
    "warm-started policy": {"optimizer": {"learn": True, "practice_steps": 0}, "drpo": {"learning_rate": 1e-30}},
}


def scripted_edits(task, prompt):
    """The scripted writer's lines for the failing cases of one of skillrl's prompts."""
    failing = prompt.partition("Failing cases:")[2].partition("Passing cases")[0]
    shown = re.findall(r"^Input: (.*)\n.*\nExpected: (.*)$", failing, flags=re.MULTILINE)
    lines = ScriptedWriter(task).lines("", [({"input": text, "expected": team}, None) for text, team in shown])
    new = [(team, line) for team, line in dict.fromkeys(lines) if f"] - {line}\n" not in prompt]
    return [{"location": team.lower(), "action": "append", "content": f"- {line}"} for team, line in new]


@contextmanager
def serving(meter):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path == "/run":
                body = "\n".join(map(json.dumps, meter.run(Path(request["document"]).read_text(), request["cases"])))
            else:
                edits = scripted_edits(meter.task, request["messages"][-1]["content"])
                body = json.dumps({"choices": [{"message": {"content": json.dumps({"edits": edits})}}]})
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


def run_skillrl(task, writer, budget):
    """What is scored is what was promoted, and the runs include those on the held-out cases."""
    meter = Meter(task)
    with serving(meter) as port:
        command = [sys.executable, "-S", "client.py", str(port)]
        config = {
            "experiment": {"kind": "eval", "cases": "cases.jsonl", "command": command, "budget": budget},
            "safety": {"max_bytes": task.shape.max_bytes},
        } | SETTINGS.get(writer, {})
        if writer == "scripted":
            config["optimizer"] = {"server": {"model": "scripted", "base_url": f"http://127.0.0.1:{port}/v1"}}
        files = {
            "skills/routing.md": task.skill.encode(),
            "cases.jsonl": "\n".join(map(json.dumps, task.cases)).encode(),
            "client.py": CLIENT,
            "skillrl.yaml": json.dumps(config).encode(),
        }
        with repository(files) as folder:
            log = subprocess.run([SKILLRL, "optimize"], cwd=folder, capture_output=True, text=True)
            if log.returncode > 1:
                raise RuntimeError(log.stderr)
            show = ["git", "show", "skillrl/skills/routing.md/best:skills/routing.md"]
            skill = subprocess.run(show, cwd=folder, capture_output=True, text=True).stdout or task.skill
    tokens = re.search(r"([\d,]+) of the writer's tokens", log.stderr)
    return {
        "skill": skill,
        "score": true_score(task, skill),
        "runs": meter.runs,
        "found_at": meter.runs,
        "tokens": int(tokens[1].replace(",", "")) if tokens else 0,
        "log": log.stderr,
    }


def our_result(name, seed, writer, budget):
    key = f"evals/{name}-{seed}-{writer}-skillrl-{budget}"
    return saved(key, lambda: run_skillrl(make_task(name, seed), writer, budget))
