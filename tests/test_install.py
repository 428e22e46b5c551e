"""`chatcompact install` changes what it says it will, and `--undo` takes that back."""

import json
import sys

import pytest
from helpers import run
from typer.testing import CliRunner

from chatcompact import __version__
from chatcompact.cli.app import app
from chatcompact.errors import ChatCompactError
from chatcompact.extension.installing import EXTENSION, PLUGIN

CONFIG = b"# Mine\nport: 8000 # \xe9\nenableServerPlugins: false # careful\nenableServerPluginsAutoUpdate: false\n"


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "Silly Tavern"
    (folder / EXTENSION.parent).mkdir(parents=True)
    (folder / PLUGIN.parent).mkdir()
    (folder / "server.js").touch()
    (folder / "config.yaml").write_bytes(CONFIG)
    return folder


def install(folder, *options):
    return CliRunner().invoke(app, ["install", str(folder), "--yes", *options], catch_exceptions=False).stderr


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_it_says_what_it_will_change_and_asks_first(folder):
    before = contents(folder)
    unanswered = run("install", folder)
    assert unanswered.returncode == 1 and contents(folder) == before
    assert all(str(each) in unanswered.stderr for each in (EXTENSION, PLUGIN, "switch server plugins on", "--yes"))

    assert run("install", folder, stdin="y\n").returncode == 0
    assert json.loads((folder / EXTENSION / "manifest.json").read_bytes())["version"] == __version__
    assert json.loads((folder / PLUGIN / "installed.json").read_bytes())["command"][0] == sys.executable


@pytest.mark.parametrize(
    ("config", "installed"),
    [
        (CONFIG, CONFIG.replace(b"false # careful", b"true # careful")),
        (b"\xef\xbb\xbfenableServerPlugins:\r\nport: 1\r\n", b"\xef\xbb\xbfenableServerPlugins: true\r\nport: 1\r\n"),
        (b"'enableServerPlugins' : true\n", b"'enableServerPlugins' : true\n"),
        (b"# enableServerPlugins: true\n", b"# enableServerPlugins: true\nenableServerPlugins: true\n"),
        (b"a: 1\r\nb: 2", b"a: 1\r\nb: 2\r\nenableServerPlugins: true"),
        (None, b"enableServerPlugins: true\n"),
    ],
)
def test_one_line_of_the_config_changes_and_undo_restores_every_byte(folder, config, installed):
    (folder / "config.yaml").unlink()
    if config:
        (folder / "config.yaml").write_bytes(config)
    before = contents(folder)
    install(folder)
    install(folder)
    assert (folder / "config.yaml").read_bytes() == installed
    install(folder, "--undo")
    assert contents(folder) == before
    assert "not installed" in install(folder, "--undo")


def test_an_upgrade_leaves_nothing_of_the_old_version(folder):
    install(folder)
    fresh = contents(folder)
    (folder / EXTENSION / "outdated.js").touch()
    (folder / PLUGIN / "index.mjs").write_text("old")
    assert "upgrade" in install(folder)
    assert contents(folder) == fresh


def test_plugins_that_would_wake_are_named_and_one_added_later_keeps_running(folder):
    (folder / "plugins/dormant").mkdir()
    assert "will then run too: dormant" in install(folder)
    (folder / "plugins/newer.js").touch()
    install(folder, "--undo")
    assert b"enableServerPlugins: true" in (folder / "config.yaml").read_bytes()
    assert sorted(path.name for path in (folder / "plugins").iterdir()) == ["dormant", "newer.js"]


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda folder: (folder / "server.js").unlink(), "is not SillyTavern's folder"),
        (lambda folder: (folder / PLUGIN).mkdir(), "was not put there by this command"),
        (lambda folder: (folder / "config.yaml").write_text('{"port": 8000}'), "its own line"),
    ],
)
def test_a_folder_that_is_not_as_expected_is_left_alone(folder, spoil, complaint):
    spoil(folder)
    before = contents(folder)
    with pytest.raises(ChatCompactError, match=complaint):
        install(folder)
    assert contents(folder) == before
