"""Every test runs offline in a home of its own. In CI, where every program is installed, a skip is a failure."""

import compileall
import os
import signal
from pathlib import Path

import pytest
import warm
from fake_model import FakeModel
from hypothesis import settings

import chatcompact

pytest_plugins = ["llama"]

REAL_SERVERS = ("tavern", "tavern_server", "llama_url")  # Slow to start, so their tests stay on one worker.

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


def pytest_xdist_auto_num_workers(config):
    """Every core for the whole suite. One file is done sooner without workers, and can be debugged."""
    named = config.option.file_or_dir
    return 0 if len(named) == 1 and ".py" in named[0] else None


def pytest_configure():
    # Where PYTHONDONTWRITEBYTECODE is set, every process would compile the package anew.
    compileall.compile_dir(Path(chatcompact.__file__).parent, quiet=2)
    # A shell starts a background job with Ctrl-C ignored, and the commands that tests interrupt would inherit that.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_sessionfinish():
    warm.stop_servers()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if set(REAL_SERVERS) & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group("real servers"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CHATCOMPACT_TEST_NO_SKIPS"):
        report.outcome = "failed"
    return report
