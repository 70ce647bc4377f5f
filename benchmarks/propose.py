"""Time a warm `propose` on 20 public skills with no config, and check its edits."""

import json
import random
import statistics
import tarfile

from harness import SKILLRL, git, public_data, repository, run

from skillrl.document.actions import Edit
from skillrl.document.edit import apply_edit
from skillrl.document.parse import parse


def main():
    with tarfile.open(public_data() / "skills.tar.gz") as archive:
        names = sorted(name for name in archive.getnames() if name.endswith("/SKILL.md"))
        texts = [archive.extractfile(name).read() for name in random.Random(0).sample(names, 21)]
    skills = {f"skill{n}/SKILL.md": text for n, text in enumerate(texts)}
    times, arms = [], 0
    with repository(skills) as folder:
        for path, text in skills.items():
            seconds, _, printed = run([SKILLRL, "propose", path, "--json"], folder)
            opened = json.loads(printed)["arms"]
            versions = [git(folder, "show", f"{arm['branch']}:{path}") for arm in opened]
            edits = (Edit(arm["location"], arm["action"], arm["content"]) for arm in opened)
            assert versions == [apply_edit(parse(text, path), edit).data for edit in edits]
            assert len({text, *versions}) == len(opened) + 1
            arms += len(opened) * bool(times)
            times.append(seconds)
            print(f"{len(text):,} bytes: {len(opened)} arms in {seconds:.1f} s", flush=True)
    cold, *warm = times
    print(f"first {cold:.1f} s; {arms} sound edits, median {statistics.median(warm):.1f} s, most {max(warm):.1f} s")


if __name__ == "__main__":
    main()
