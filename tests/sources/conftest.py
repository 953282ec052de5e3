import pytest


@pytest.fixture
def project(tmp_path):
    folder = tmp_path.resolve() / "my shop"
    folder.mkdir()
    return folder
