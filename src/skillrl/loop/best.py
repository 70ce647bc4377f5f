"""A skill's best branch, and how it keeps up with what people commit."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from skillrl.errors import CheckFailed, SkillrlError
from skillrl.loop.rounds import rounds_of
from skillrl.loop.workspace import Workspace
from skillrl.store.events import BestMoved, Round
from skillrl.store.git import Move


def branch_name(skill: str, leaf: str) -> str:
    """Unique for each path. `+` stands for a dot where git allows none, as in `.claude`."""
    path = re.sub(r"(?<![^/.])\.|\.(?=lock(?:/|$))", "+", quote(skill).replace("~", "%7E"))
    return f"skillrl/{path}/{leaf}"


@dataclass(frozen=True)
class Best:
    commit: str
    user_commit: str
    move: Move  # brings the branch to `commit`


def caught_up_best(space: Workspace, skill: str) -> Best:
    """The best version with people's commits merged in. No branch has moved yet."""
    git, branch = space.repository, branch_name(skill, "best")
    head = git.resolve("HEAD")
    theirs = git.read(head, skill) if head else None
    if head is None or theirs is None:
        raise SkillrlError(f"{skill} is not committed. Check the path, or `git add` and `git commit` it first.")
    tip, rounds = git.tip(branch), rounds_of(space, skill)
    last = tip or _last_known_commit(space, rounds)
    commit = _merge_users_work(space, skill, last, head, theirs, rounds) if last else head
    return Best(commit, head, Move(branch, commit, tip))


def _last_known_commit(space: Workspace, rounds: list[Round]) -> str | None:
    """Hosts delete a branch when its pull request is merged; the ledger remembers where it was."""
    latest = latest_best(space, rounds)
    return space.repository.resolve(f"{latest[0]}^{{commit}}") if latest else None


def latest_best(space: Workspace, rounds: list[Round]) -> tuple[str, dict[str, float]] | None:
    """The commit and the parameters of the best version, as last recorded for one skill's rounds."""
    if not rounds:
        return None
    ids = {round.round_id for round in rounds}
    moves = [move for move in space.ledger.all(BestMoved) if move.round_id in ids]
    if moves and moves[-1].latest_round >= rounds[-1].number:
        return moves[-1].commit, moves[-1].parameters
    return rounds[-1].control_commit, rounds[-1].parameters


def _merge_users_work(space: Workspace, skill: str, best: str, head: str, theirs: bytes, rounds: list[Round]) -> str:
    from skillrl.document.align import Conflict, merge

    git = space.repository
    fork = git.maybe("merge-base", best, head)
    # Another branch's files must not travel to the default branch through the best one.
    at_home = not rounds or rounds[0].user_branch == git.current_branch()
    if fork == head or (fork == best and at_home):
        return best if fork == head else head
    ours = git.read(best, skill) or b""
    try:
        merged = (
            ours if ours == theirs else merge(_common_version(space, skill, best, head, fork, rounds), ours, theirs)
        )
    except Conflict as conflict:
        branch = branch_name(skill, "best")
        raise CheckFailed(
            f"{skill}: your commits and {branch} both changed the text near line {conflict.line}. "
            f"Run `git merge {branch}` and resolve it, or drop the promotions with `git branch -f {branch} HEAD`."
        ) from conflict
    message = f"Take up the latest {skill}"
    if at_home:
        return git.commit([best, head], {skill: merged}, message, base=head)
    return best if merged == ours else git.commit([best], {skill: merged}, message)


def _common_version(space: Workspace, skill: str, best: str, head: str, fork: str | None, rounds: list[Round]) -> bytes:
    """The newest text in the user's history that the best branch has had. Git misses it after a squash."""
    git = space.repository
    since = rounds[-1].user_commit if rounds and git.resolve(f"{rounds[-1].user_commit}^{{commit}}") else fork
    if since is None:
        return b""
    newer = git.run("rev-list", head, f"^{since}", "--", f":(literal){skill}").split()
    if newer:
        delivered = git.run("rev-list", "--first-parent", "--max-count=200", best, "--", f":(literal){skill}").split()
        known = {git.resolve(f"{commit}:{skill}") for commit in delivered} - {git.resolve(f"{since}:{skill}")}
        since = next((commit for commit in newer if git.resolve(f"{commit}:{skill}") in known), since)
    return git.read(since, skill) or b""


def merge_into_checkout(space: Workspace, skill: str) -> bool:
    """Bring the best version to the checked-out branch. False if it is there already."""
    git, best = space.repository, caught_up_best(space, skill)
    text = git.read(best.commit, skill)
    if text is None or text == git.read(best.user_commit, skill):
        return False
    if git.run("status", "--porcelain", "--", f":(literal){skill}"):
        raise CheckFailed(f"{skill} has uncommitted changes. Commit or stash them, then run `promote --merge` again.")
    only_the_skill = git.fields("diff", "--name-only", "-z", best.user_commit, best.commit) == [skill]
    follows = only_the_skill and git.maybe("merge-base", best.commit, best.user_commit) == best.user_commit
    target = best.commit if follows else git.commit([best.user_commit], {skill: text}, f"Take the best {skill}")
    git.move([best.move])
    git.run("merge", "--ff-only", "--no-autostash", target)
    return True
