"""Improve markdown skill documents from delayed A/B outcomes."""

import os

# Some machines set these to years, to mean no limit. The hub's HTTP client overflows on more than 24 days.
for _name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
    if os.environ.get(_name, "").isdecimal():
        os.environ[_name] = str(min(int(os.environ[_name]), 86_400))

# By default torch's idle threads spin for milliseconds, which halves its speed when other work shares the cores.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
