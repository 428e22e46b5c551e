"""Defaults for options, from the environment and a TOML file. Nothing is read from the current folder."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from chatcompact.errors import SettingsError


def configured(names: Collection[str], config: str | None, profile: str | None) -> dict[str, Any]:
    """A variable beats a profile, which beats the file's top level. `names` are the options that exist."""
    variables = {}
    for name in names:
        variable = os.environ.get(f"CHATCOMPACT_{name.upper()}")
        if variable:
            variables[name] = variable
    config = config or variables.get("config")
    path = Path(config).expanduser() if config else _default_path()
    settings = _read(path) if config or path.exists() else {}
    profiles = settings.pop("profiles", {})
    profile = profile or variables.get("profile") or settings.get("profile")
    if profile:
        chosen = profiles.get(str(profile)) if isinstance(profiles, dict) else None
        if not isinstance(chosen, dict):
            raise SettingsError(f"{path} has no [profiles.{profile}]")
        settings |= chosen
    for key, value in settings.items():
        if key.replace("-", "_") not in names:
            hint = "keys come from the environment: set CHATCOMPACT_API_KEY" if "key" in key else "see --help"
            raise SettingsError(f'{path}: there is no setting "{key}"; {hint}')
        if not isinstance(value, str | int | float):
            raise SettingsError(f'{path}: "{key}" must be text, a number, true or false')
    return {key.replace("-", "_"): str(value) for key, value in settings.items()} | variables


def _default_path() -> Path:
    import platformdirs

    return platformdirs.user_config_path("chatcompact", appauthor=False) / "config.toml"


def _read(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SettingsError(f"cannot read the settings in {path}: {error}") from error
