"""Facts from git. Frequent questions are answered from its files; cxp never writes there."""

import os
import re
from functools import cache
from pathlib import Path

_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
# Set by git for its hooks, these would point every command at that one repository.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


def environment() -> dict[str, str]:
    """For a git that never prompts, and takes no optional lock."""
    kept = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    return kept | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}


def ask(folder: Path, *args: str, timeout: float = 30) -> str | None:
    """What git prints, or None if it fails or is not installed."""
    import subprocess

    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *args],
            env=environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout.strip()


def git_folder(root: Path) -> Path | None:
    """The git folder of the work tree whose top is `root`."""
    marker = root / ".git"
    if os.path.isdir(marker):
        return marker
    pointer = _line(marker)
    return (root / pointer[8:]).resolve() if pointer.startswith("gitdir: ") else None


def common_folder(root: Path) -> Path | None:
    """The git folder that all the work trees of a repository share."""
    own = git_folder(root)
    return (own / _line(own / "commondir")).resolve() if own else None


def worktrees(root: Path) -> list[Path]:
    """The linked work trees, including removed ones that git has not yet pruned."""
    common = common_folder(root)
    pointers = common.glob("worktrees/*/gitdir") if common else ()
    return [(p.parent / line).resolve().parent for p in pointers if (line := _line(p))]


def in_the_middle(root: Path) -> bool:
    """Whether a merge, a rebase or the like is under way."""
    own = git_folder(root)
    return own is not None and any((own / name).exists() for name in _UNFINISHED)


def head(root: Path) -> str | None:
    own, common = git_folder(root), common_folder(root)
    if not own or not common:
        return None
    pointer = _line(own / "HEAD")
    commit = _line(common / pointer[5:]) if pointer.startswith("ref: ") else pointer
    if re.fullmatch("[0-9a-f]{40,64}", commit):
        return commit
    if not (common / "packed-refs").exists() and not (common / "reftable").exists():
        return None  # no commit yet
    return ask(root, "rev-parse", "--verify", "--quiet", "HEAD")


def first_commit(root: Path) -> str | None:
    found = head(root) and ask(root, "rev-list", "--max-parents=0", "--first-parent", "HEAD")
    return found.split()[-1] if found else None


def origin(root: Path) -> str | None:
    return ask(root, "config", "--get", "remote.origin.url") if git_folder(root) else None


def normalise_remote(url: str) -> str:
    """`host/owner/name`: the same for every way to write the address, and free of credentials."""
    url = re.sub(r"^[a-z][\w+.-]*://", "", url.strip(), flags=re.IGNORECASE)
    url = url if url.startswith("/") else url.rpartition("@")[2]
    url = re.sub(r"^([^/:]{2,}):(?:\d+/|/)?", r"\1/", re.split("[?#]", url)[0])
    return url.rstrip("/").removesuffix(".git").lower()


@cache
def author(folder: Path) -> str:
    names = (os.environ.get(name) for name in ("USER", "USERNAME"))
    return ask(folder, "config", "user.name") or next(filter(None, names), "unknown")


def _line(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="surrogateescape").strip()
    except OSError:
        return ""
