"""Run another program, with a time limit."""

import shlex
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from skillrl.errors import SkillrlError
from skillrl.terminal import without_secrets


def run_program(argv: list[str], request: str, folder: Path, timeout: float, key: str | None = None) -> bytes:
    """Give it the request on standard input, and return what it printed. `key` is the config section that named it."""
    name, pipe = f"`{without_secrets(shlex.join(argv))[:200]}`", subprocess.PIPE
    try:
        process = subprocess.Popen(argv, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe)
    except OSError as error:
        remedy = f" Install it, or fix {key}.command in skillrl.yaml." if key else ""
        raise SkillrlError(f"{name} did not start: {error.strerror}.{remedy}") from error
    with process:
        try:
            printed, complaint = process.communicate(request.encode(), timeout)
        except subprocess.TimeoutExpired as error:
            # A wrapper's children would go on spending.
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            process.kill()
            remedy = f" Raise {key}.timeout in skillrl.yaml." if key else ""
            raise SkillrlError(f"{name} ran past {timeout:g} s.{remedy}") from error
    if process.returncode:
        ending = without_secrets(complaint.decode(errors="replace")).strip()[-1000:]
        raise SkillrlError(f"{name} exited with status {process.returncode}; its output was not used.\n{ending}")
    return printed
