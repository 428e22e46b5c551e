"""Every test runs offline in a home of its own. In CI, where every program is installed, a skip is a failure."""

import os

import pytest
from fake_model import FakeModel
from hypothesis import settings

pytest_plugins = ["llama"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.endswith("_API_KEY") or (name.startswith("CHATCOMPACT_") and not name.startswith("CHATCOMPACT_TEST_")):
            monkeypatch.delenv(name)
    home = tmp_path / "home"
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    for name in ("XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(home / "data"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    return home


@pytest.fixture
def model():
    with FakeModel() as server:
        yield server


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CHATCOMPACT_TEST_NO_SKIPS"):
        report.outcome = "failed"
    return report
