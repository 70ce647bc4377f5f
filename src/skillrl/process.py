"""Run a user's command with JSON on its standard input."""

import json
import shlex
import subprocess
from pathlib import Path

from skillrl.errors import SkillrlError


def ask(key: str, argv: list[str], request: object, folder: Path, timeout: float) -> bytes:
    """Return what the command printed. `key` is the config section that named it."""
    name = f"{key}.command ({shlex.join(argv)})"
    try:
        done = subprocess.run(
            argv, input=json.dumps(request).encode(), cwd=folder, capture_output=True, timeout=timeout
        )
    except OSError as error:
        raise SkillrlError(f"{name} did not start: {error.strerror}. Fix it in skillrl.yaml.") from error
    except subprocess.TimeoutExpired as error:
        raise SkillrlError(f"{name} ran past {timeout:g} s. Raise {key}.timeout in skillrl.yaml.") from error
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()[-1000:]
        raise SkillrlError(f"{name} exited with status {done.returncode}; its output was not used.\n{complaint}")
    return done.stdout
