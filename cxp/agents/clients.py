"""The agents that cxp can register with, and what goes into which of their files."""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from cxp.agents import launch
from cxp.agents.entries import OWN_MARK, Allowed, Entry, Hooks, OwnFile, Server
from cxp.agents.launch import Launch
from cxp.catalog import toolsets
from cxp.model import BadInput
from cxp.sources.common.editors import application_folder
from cxp.sources.common.files import setting_path

_SESSION = {"SessionStart": "", "SessionEnd": ""}
_TURNS = {"Stop": "", "PreCompact": ""}


@dataclass(frozen=True)
class Client:
    label: str
    folder: Callable[[], Path]  # of the user's settings
    # Given that folder, the project (None at user scope), and how to start cxp.
    entries: Callable[[Path, Path | None, Launch], Iterator[Entry]]
    program: str = ""
    hooks: str = ""  # what its hooks do, for the table in the docs
    tried: str = ""  # the version that was run for real
    note: str = ""  # what is left for the user to do

    @property
    def present(self) -> bool:
        return self.folder().is_dir() or bool(self.program and shutil.which(self.program))


def _read_only() -> list[str]:
    tools = toolsets.listed(["default"])[0].values()
    return [tool.name for tool in tools if not tool.writes and tool.name != "cxp_call"]


def _claude_code(own: Path, project: Path | None, start: Launch) -> Iterator[Entry]:
    state = (own if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
    yield Server(project / ".mcp.json" if project else state, "mcpServers", start)
    settings = project / ".claude/settings.local.json" if project else own / "settings.json"
    events = _SESSION | _TURNS | {"PostToolUseFailure": "Bash"}
    yield Hooks(settings, launch.quoted(start.hook), events, off=(("disableAllHooks",), True))
    yield Allowed(settings, ("permissions", "allow"), [f"mcp__cxp__{n}" for n in _read_only()])


def _codex(own: Path, project: Path | None, start: Launch) -> Iterator[Entry]:
    folder = project / ".codex" if project else own
    yield Server(folder / "config.toml", "mcp_servers", start)
    events = _SESSION | _TURNS | {"PostToolUse": "Bash"}
    yield Hooks(folder / "hooks.json", launch.quoted(start.hook), events)


def _gemini_cli(own: Path, project: Path | None, start: Launch) -> Iterator[Entry]:
    settings = (project / ".gemini" if project else own) / "settings.json"
    yield Server(settings, "mcpServers", start)
    # An automatic PreCompress fires before every request to the model.
    turns = {"AfterAgent": "", "PreCompress": "manual", "AfterTool": "run_shell_command"}
    command = launch.quoted(start.hook, powershell=True)
    yield Hooks(settings, command, _SESSION | turns, off=(("hooksConfig", "enabled"), False))
    if not project:  # a project's policies are not loaded
        names = _read_only()
        rule = f'mcpName = "cxp"\ntoolName = {json.dumps(names)}\ndecision = "allow"\npriority = 1'
        summary = f"a policy that allows the read-only tools: {', '.join(names)}"
        yield OwnFile(own / "policies/cxp.toml", f"# {OWN_MARK}\n[[rule]]\n{rule}\n", summary)


def _opencode(own: Path, project: Path | None, start: Launch) -> Iterator[Entry]:
    choices = [(project or own) / name for name in ("opencode.json", "opencode.jsonc")]
    settings = next(filter(Path.exists, choices), choices[0])
    yield Server(settings, "mcp", start, {"type": "local"}, one_list=True)
    source = files("cxp.agents").joinpath("opencode.js").read_text("utf-8")
    yield OwnFile(
        (project / ".opencode" if project else own) / "plugins/cxp.js",
        f"// {OWN_MARK}\nconst command = {json.dumps(start.hook)};\n\n{source}",
        f"a plugin that runs: {launch.quoted(start.hook)}",
    )


def _cursor(own: Path, project: Path | None, start: Launch) -> Iterator[Entry]:
    folder = project / ".cursor" if project else own
    yield Server(folder / "mcp.json", "mcpServers", start)
    events = dict.fromkeys(("sessionStart", "sessionEnd", "stop", "preCompact"), "")
    command = launch.quoted(start.hook, powershell=True)
    yield Hooks(folder / "hooks.json", command, events, grouped=False, required={"version": 1})


def _windsurf(own: Path, project: Path | None, start: Launch) -> Iterator[Entry]:
    if not project:
        yield Server(own / "mcp_config.json", "mcpServers", start)
    # Windsurf writes a transcript that can be read only while this hook is registered.
    events = {"post_cascade_response_with_transcript": ""}
    path = (project / ".windsurf" if project else own) / "hooks.json"
    yield Hooks(path, launch.quoted(start.hook, powershell=True), events, grouped=False)


def _vs_code(own: Path, project: Path | None, start: Launch) -> Iterator[Entry]:
    folder = project / ".vscode" if project else own
    yield Server(folder / "mcp.json", "servers", start, {"type": "stdio"})


def _copilot_cli(own: Path, project: Path | None, start: Launch) -> Iterator[Entry]:
    if not project:
        yield Server(own / "mcp-config.json", "mcpServers", start, {"tools": ["*"]})


def _kiro(own: Path, project: Path | None, start: Launch) -> Iterator[Entry]:
    path = (project / ".kiro" if project else own) / "settings/mcp.json"
    yield Server(path, "mcpServers", start, {"autoApprove": _read_only()})


def _claude_desktop(own: Path, project: Path | None, start: Launch) -> Iterator[Entry]:
    if not project:
        yield Server(own / "claude_desktop_config.json", "mcpServers", start)


def _under_home(variable: str, usual: str, below: str = "") -> Callable[[], Path]:
    return lambda: setting_path(variable, Path.home() / usual) / below


_ALL = "briefing, capture, earlier fix"
CLIENTS = {
    "claude-code": Client(
        "Claude Code",
        _under_home("CLAUDE_CONFIG_DIR", ".claude"),
        _claude_code,
        program="claude",
        hooks=_ALL,
        tried="2.1.358",
    ),
    "codex": Client(
        "Codex",
        _under_home("CODEX_HOME", ".codex"),
        _codex,
        program="codex",
        hooks=_ALL,
        tried="0.177.3",
        note="Codex skips hooks until you trust them: open Codex and type /hooks.",
    ),
    "gemini-cli": Client(
        "Gemini CLI",
        _under_home("GEMINI_CLI_HOME", "", ".gemini"),
        _gemini_cli,
        program="gemini",
        hooks=_ALL,
        tried="0.72.0",
    ),
    "opencode": Client(
        "OpenCode",
        _under_home("XDG_CONFIG_HOME", ".config", "opencode"),
        _opencode,
        program="opencode",
        hooks=_ALL,
        tried="1.19.5",
    ),
    "cursor": Client("Cursor", lambda: Path.home() / ".cursor", _cursor, hooks="briefing, capture"),
    "windsurf": Client(
        "Windsurf", lambda: Path.home() / ".codeium/windsurf", _windsurf, hooks="capture"
    ),
    "copilot-vscode": Client("VS Code", lambda: application_folder() / "Code/User", _vs_code),
    "copilot-cli": Client("Copilot CLI", _under_home("COPILOT_HOME", ".copilot"), _copilot_cli),
    "kiro": Client("Kiro", _under_home("KIRO_HOME", ".kiro"), _kiro),
    "claude-desktop": Client(
        "Claude Desktop", lambda: application_folder() / "Claude", _claude_desktop
    ),
}
_NICKNAMES = {"claude": "claude-code", "gemini": "gemini-cli", "vscode": "copilot-vscode"}


def named(names: Sequence[str]) -> list[str]:
    found = [_NICKNAMES.get(name.lower(), name.lower()) for name in names]
    if unknown := [name for name in found if name not in CLIENTS]:
        raise BadInput(f"cannot register with {unknown[0]!r}; choose from {', '.join(CLIENTS)}")
    return list(dict.fromkeys(found))


def entries_of(name: str, project: Path | None) -> dict[Path, list[Entry]]:
    """By file."""
    client = CLIENTS[name]
    found: dict[Path, list[Entry]] = {}
    for entry in client.entries(client.folder(), project, launch.current()):
        found.setdefault(entry.path, []).append(entry)
    return found
