"""Every test runs with a scratch home folder and a clean environment."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"
KEPT = ("PATH", "LANG", "SYSTEMROOT", "TMPDIR", "SSL_CERT_", "REQUESTS_CA_", "HF_HUB_", "PYTEST_")
GIT_CONFIG = "[user]\nname = dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    folder = tmp_path.resolve() / "home"
    folder.mkdir()
    (folder / ".gitconfig").write_text(GIT_CONFIG, encoding="utf-8")
    for name in list(os.environ):
        if not name.startswith(KEPT):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def shared():
    """Evaluation data that belongs to others, and so is not part of this repository."""
    if not SHARED.is_dir():
        pytest.skip("needs the evaluation data in a folder named shared beside the repository")
    return SHARED
