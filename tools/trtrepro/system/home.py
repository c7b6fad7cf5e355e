"""Where everything outside the cases is stored."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    moved = os.environ.get("TRTREPRO_HOME")
    return Path(moved).expanduser().absolute() if moved else platformdirs.user_data_path("trtrepro", appauthor=False)


def home_folder(name: str) -> Path:
    folder = home() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
