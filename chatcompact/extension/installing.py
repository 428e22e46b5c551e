"""What installing, upgrading and removing change in a SillyTavern folder, as steps that can be shown first.

Of config.yaml, one line is touched. Removing puts that line back, unless a plugin added since may rely on it.
"""

import json
import re
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from chatcompact import __version__
from chatcompact.errors import ChatCompactError, SettingsError

PLUGIN = Path("plugins/chatcompact")
EXTENSION = Path("public/scripts/extensions/third-party/chatcompact")

_SHIPPED = Path(__file__).parent
_RECORD = "installed.json"  # Marks a folder as ours. The plugin's also says how to start Python, and how to undo.
_SWITCH = re.compile(r"""(?m)^(\ufeff?["']?enableServerPlugins["']?[ \t]*:)([^#\r\n]*?)(?=[ \t]*(?:#|\r|$))""")
_SWITCH_ON = "enableServerPlugins: true"


class Step(NamedTuple):
    description: str
    run: Callable[[], object]


def steps_to_install(folder: Path) -> list[Step]:
    _require_sillytavern(folder)
    installed = _record_in(folder / PLUGIN)
    verb = "upgrade" if installed else "add"
    config = _read_config(folder)
    switched = _switched_on(config)
    undo = installed.get("undo")
    config_steps = []
    if switched != config:
        others = _other_plugins(folder)
        switch = _SWITCH.search(config)
        undo = {"value": switch[2] if switch else None, "other_plugins": others}
        description = f"switch server plugins on, by setting {_SWITCH_ON} in config.yaml"
        if others:
            description += f". These plugins will then run too: {', '.join(others)}"
        config_steps.append(Step(description, partial(_write_config, folder, switched)))
    # -P keeps SillyTavern's folder, where Python is started, out of the import path.
    record = {"command": [sys.executable, "-P", "-m", "chatcompact", "plugin"], "undo": undo}
    return [
        Step(f"{verb} the extension in {EXTENSION}", partial(_copy_extension, folder / EXTENSION)),
        Step(
            f"{verb} the server plugin in {PLUGIN}, which runs {sys.executable} while SillyTavern runs",
            partial(_copy, _SHIPPED / "plugin", folder / PLUGIN, record),
        ),
        *config_steps,
    ]


def steps_to_remove(folder: Path) -> list[Step]:
    _require_sillytavern(folder)
    steps = []
    config = _read_config(folder)
    undo = _record_in(folder / PLUGIN).get("undo")
    if undo and set(_other_plugins(folder)) <= set(undo["other_plugins"]):
        restore = partial(_write_config, folder, _switched_back(config, undo["value"]))
        steps.append(Step("switch server plugins off again in config.yaml", restore))
    for ours in (EXTENSION, PLUGIN):
        if (folder / ours).exists():
            steps.append(Step(f"remove {ours}", partial(shutil.rmtree, folder / ours)))
    return steps


def _require_sillytavern(folder: Path) -> None:
    if not (folder / "server.js").is_file() or not (folder / "public/scripts/extensions").is_dir():
        raise SettingsError(f"{folder} is not SillyTavern's folder; name the one that holds server.js and config.yaml")
    for ours in (folder / EXTENSION, folder / PLUGIN):
        if ours.exists() and not (ours / _RECORD).is_file():
            raise ChatCompactError(f"{ours} was not put there by this command; move it away first")


def _record_in(ours: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((ours / _RECORD).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def _other_plugins(folder: Path) -> list[str]:
    entries = (folder / PLUGIN.parent).glob("[!.]*")
    names = {entry.name for entry in entries if entry.is_dir() or entry.suffix in (".js", ".cjs", ".mjs")}
    return sorted(names - {PLUGIN.name, "node_modules"})


def _copy(source: Path, target: Path, record: dict[str, Any]) -> None:
    if target.exists():
        shutil.rmtree(target)
    target.mkdir(parents=True)
    (target / _RECORD).write_text(json.dumps(record, indent=2))  # First, so that half a copy can be replaced.
    for file in source.iterdir():
        shutil.copyfile(file, target / file.name)


def _copy_extension(target: Path) -> None:
    _copy(_SHIPPED / "browser", target, {})
    manifest = json.loads((target / "manifest.json").read_bytes())
    (target / "manifest.json").write_text(json.dumps(manifest | {"version": __version__}, indent=2))


def _read_config(folder: Path) -> str:
    """Every byte is kept. A SillyTavern that has never run has no config.yaml, and adds what ours lacks."""
    path = folder / "config.yaml"
    return path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""


def _write_config(folder: Path, config: str) -> None:
    path = folder / "config.yaml"
    if config:
        path.write_bytes(config.encode(errors="surrogateescape"))  # In place, since it may be a link or a mount.
    else:
        path.unlink(missing_ok=True)


def _switched_on(config: str) -> str:
    switch = _SWITCH.search(config)
    if switch and switch[2].strip(" \t\"'").lower() == "true":
        return config
    if switch:
        return _with_value(config, " true")
    if "enableServerPlugins" in re.findall(r"\w+", re.sub(r"#.*", "", config)) or config.lstrip().startswith("{"):
        raise SettingsError(f'config.yaml is not laid out as SillyTavern writes it; give "{_SWITCH_ON}" its own line')
    newline = "\r\n" if "\r\n" in config else "\n"
    if config and not config.endswith("\n"):
        return config + newline + _SWITCH_ON
    return config + _SWITCH_ON + newline


def _switched_back(config: str, value: str | None) -> str:
    if value is None:
        return re.sub(rf"(?m)^{_SWITCH_ON}\r?\n|\r?\n{_SWITCH_ON}\Z", "", config)
    return _with_value(config, value)


def _with_value(config: str, value: str) -> str:
    return _SWITCH.sub(lambda switch: switch[1] + value, config)
