"""The page is closed when this package is done, since Playwright's event loop leaves no room for another."""

import shutil

import pytest
from sillytavern import PACKAGE, Server


@pytest.fixture(scope="package")
def tavern_server(tmp_path_factory):
    if not (PACKAGE / "server.js").is_file():
        pytest.skip("CHATCOMPACT_TEST_SILLYTAVERN does not name the folder of the sillytavern npm package")
    for program in ("node", "chromium"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not on PATH")
    for module in ("playwright", "hatchling"):
        pytest.importorskip(module)
    with Server(tmp_path_factory.mktemp("sillytavern")) as server:
        yield server


@pytest.fixture(scope="package")
def open_tavern(tavern_server):
    with tavern_server.visited() as opened:
        yield opened


@pytest.fixture
def tavern(open_tavern):
    """With the extension switched off."""
    open_tavern.set_extension(enabled=False)
    return open_tavern
