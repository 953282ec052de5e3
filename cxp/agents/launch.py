"""How an agent starts this cxp: with no PATH, and with few of the user's variables."""

import os
import re
import shlex
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

# What moves cxp's files, the model or the transcripts, with the usual place where there is one.
LOCATIONS = {
    "CXP_HOME": None,
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_CACHE_HOME": ".cache",
    "HF_HOME": None,
    "HF_HUB_CACHE": None,
    "CLAUDE_CONFIG_DIR": None,
    "CODEX_HOME": ".codex",
    "GEMINI_CLI_HOME": "",
}
_OFFLINE = "HF_HUB_OFFLINE"  # or a server that Codex starts would download the model
PINNED = (*LOCATIONS, _OFFLINE)
# Without -P, a folder named cxp in the agent's working directory would be run in its place.
MODULE = (sys.executable, "-P", "-m", "cxp")
_WINDOWS = os.name == "nt"


class Launch(Struct, frozen=True):
    program: tuple[str, ...]
    env: dict[str, str]

    @property
    def hook(self) -> list[str]:
        """Shells differ in how they set a variable, so the hook takes them as arguments."""
        pins = (word for pair in self.env.items() for word in ("--env", "=".join(pair)))
        return [*self.program, "hook", *pins]


def current() -> Launch:
    env = {_OFFLINE: os.environ[_OFFLINE]} if os.environ.get(_OFFLINE) else {}
    for name, usual in LOCATIONS.items():
        path = os.path.abspath(os.path.expanduser(os.environ.get(name, "")))
        if os.environ.get(name) and (usual is None or Path(path) != Path.home() / usual):
            env[name] = path
    return Launch(_program(), env)


def _program() -> tuple[str, ...]:
    """Links are not resolved: an installer's link outlives the upgrade that moves its target."""
    name = "cxp.exe" if _WINDOWS else "cxp"
    for path in (Path(sys.argv[0]), Path(sysconfig.get_path("scripts"), name)):
        if path.name == name and path.is_file():
            return (os.path.abspath(path),)
    return MODULE


def quoted(words: Sequence[str], powershell: bool = False, windows: bool = _WINDOWS) -> str:
    """On Windows, forward slashes and double quotes suit cmd, Git Bash and PowerShell alike."""
    if not windows:
        return shlex.join(words)
    slashed = (word.replace("\\", "/") for word in words)
    line = " ".join(word if re.fullmatch(r"[\w/:.=-]+", word) else f'"{word}"' for word in slashed)
    return f"& {line}" if powershell and line.startswith('"') else line


def hook_words(line: object) -> list[str]:
    """The words of a command line that runs `cxp hook` and nothing else; otherwise none."""
    try:
        words = shlex.split(line.removeprefix("& ")) if isinstance(line, str) else []
    except ValueError:
        return []
    at = words.index("hook") if "hook" in words else 0
    named = at == 1 and re.search(r"(?:^|[/\\])cxp(?:\.exe)?$", words[0])
    module = words[1:at] in (["-m", "cxp"], list(MODULE[1:]))
    return words if (named or module) and set(words[at + 1 :: 2]) <= {"--env"} else []
