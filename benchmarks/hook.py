"""The hook beside a sentence-transformers script, start-up times, and growth with a document's size."""

import json
import sys

from harness import EXAMPLES, SKILLRL, git, median_seconds, repository, run

SKILL = "skills/bid.md"
PEER = """
import re, subprocess
from rapidfuzz.distance import Levenshtein
from sentence_transformers import SentenceTransformer

versions = [subprocess.check_output(["git", "show", f"{at}:skills/bid.md"], text=True) for at in ("HEAD", "")]
spans = [re.search(r"## Auction.*?(?=\\n## )", text, re.S)[0].strip() for text in versions]
old, new = (re.findall(r"\\d+(?:\\.\\d+)+|\\w+|\\S", span) for span in spans)
model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", local_files_only=True)
a, b = model.encode(spans, normalize_embeddings=True)
print((Levenshtein.distance(old, new) / max(len(old), len(new)) + 1 - a @ b) / 2)
"""
SHAPES = {
    "many sections": lambda n: (
        f"## Rule {n}\n\nWait {n % 30} days before judging it.\n\n- Cap spend.\n- Read the report.\n\n"
    ),
    "one list": lambda n: f"- Campaign {n} waits {n % 30} days before anyone judges it.\n",
    "one paragraph": lambda n: f"Campaign {n} waits {n % 30} days before anyone judges it.\n",
}


def against_the_peer():
    text = (EXAMPLES / SKILL).read_text()
    with repository({SKILL: text.encode()}) as folder:
        (folder / SKILL).write_text(
            text.replace("1.5, since cart abandoners convert best", "1.2; repeats annoy people")
        )
        git(folder, "add", ".")
        peer = [sys.executable, "-c", PEER]
        ours = json.loads(run([SKILLRL, "cost", "--hook", "--json"], folder)[2])[0]["cost"]
        print(f"difference in cost: {abs(ours - float(run(peer, folder)[2])):.1e}")
        hook, script = median_seconds([SKILLRL, "cost", "--hook"], folder, 9), median_seconds(peer, folder)
        print(f"hook {hook:.2f} s, sentence-transformers {script:.2f} s: {script / hook:.1f}x")
        for command in (["--help"], ["sections", SKILL], ["status"]):
            print(f"{command[0]}: {median_seconds([SKILLRL, *command], folder):.2f} s")


def growth():
    for shape, piece in SHAPES.items():
        for size in (300_000, 3_000_000):
            text = "".join(map(piece, range(size // len(piece(10_000)))))
            with repository({SKILL: text.encode()}) as folder:
                (folder / SKILL).write_text("Note. " + text[: size // 2] + "x" + text[size // 2 :] + "End.\n")
                edit = ["apply", SKILL, "--at", "_top:p1", "--action", "replace", "--content", "New"]
                commands = (["sections", SKILL, "--json"], edit, ["cost"])
                times = ", ".join(f"{c[0]} {run([SKILLRL, *c], folder)[0]:.1f} s" for c in commands)
                print(f"{shape}, {size / 1e6:g} MB: {times}")


def refusals():
    deep = "".join("  " * n + "- a\n" for n in range(2000))
    for name, text in {
        "50 MB": "a " * 25_000_000,
        "2,000 lists deep": deep,
        "1,000,000 quotes deep": ">" * 10**6,
    }.items():
        with repository({SKILL: text.encode()}) as folder:
            print(f"refusing {name}: {run([SKILLRL, 'sections', SKILL], folder, status=2)[0]:.2f} s")


if __name__ == "__main__":
    against_the_peer()
    growth()
    refusals()
