"""Choose the store that `--cache` names."""

import os
from pathlib import Path

from chatcompact.store.base import Store
from chatcompact.store.directory import DirectoryStore


def default_folder() -> Path:
    """In the data folder, not the cache folder, because cleaners must leave paid and typed work alone."""
    import platformdirs

    return platformdirs.user_data_path("chatcompact", appauthor=False)


def open_store(location: str | os.PathLike[str] | None) -> Store:
    return DirectoryStore(Path(location).expanduser().absolute() if location else default_folder())
