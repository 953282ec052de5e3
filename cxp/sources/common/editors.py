"""Where VS Code and its forks keep their state."""

import os
import re
import sys
from pathlib import Path

from cxp.sources.common.files import setting_path
from cxp.sources.common.folders import path_of
from cxp.sources.common.streams import sidecar
from cxp.sources.common.values import parsed, string

VS_CODE = ("Code", "Code - Insiders", "VSCodium", "Code - OSS")
CURSOR = ("Cursor", "Cursor Nightly")
OTHER_FORKS = ("Windsurf", "Kiro", "Trae", "Antigravity", "Positron")
# With SSH, WSL and containers, extensions run on the far side and keep their state there.
SERVERS = {
    "Code": ".vscode-server",
    "Code - Insiders": ".vscode-server-insiders",
    "Cursor": ".cursor-server",
    "Windsurf": ".windsurf-server",
}


def application_folder(variable: str = "XDG_CONFIG_HOME", linux: str = ".config") -> Path:
    platform: str = sys.platform
    if platform == "darwin":
        return Path.home() / "Library/Application Support"
    if platform == "win32":
        if variable == "XDG_DATA_HOME":
            return setting_path("LOCALAPPDATA", Path.home() / "AppData/Local")
        return setting_path("APPDATA", Path.home() / "AppData/Roaming")
    return setting_path(variable, Path.home() / linux)


def user_folders(editors: tuple[str, ...], *, remote: bool = True) -> list[Path]:
    servers = [Path.home() / SERVERS[e] / "data/User" for e in editors if remote and e in SERVERS]
    return [application_folder() / editor / "User" for editor in editors] + servers


def workspace_directory(storage: Path) -> str:
    """The folder that a workspaceStorage/<hash> belongs to."""
    described = sidecar(storage / "workspace.json")
    if folder := string(described, "folder"):
        return path_of(folder)
    if not (workspace := string(described, "workspace")):
        return ""
    return _workspace_root(Path(path_of(workspace)))


def _workspace_root(file: Path) -> str:
    """The one folder that holds all the roots of a .code-workspace file, if it is one of them."""
    try:
        text = file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
    # The file allows comments, so it is not parsed as JSON.
    listed = re.findall(r'(?m)^(?![ \t]*//).*?"path"\s*:\s*"[^\n]*', text)
    paths = re.findall(r'"path"\s*:\s*("(?:[^"\\]|\\.)*")', "\n".join(listed))
    roots = [Path(os.path.normpath(file.parent / string(parsed(path)))) for path in paths]
    return next((str(root) for root in roots if all(r.is_relative_to(root) for r in roots)), "")
