"""Finding and loading cases. Nothing here runs a case's code."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from trtrepro.core.case import Case
from trtrepro.core.errors import InputError, suggest
from trtrepro.core.manifest_parser import parse_case
from trtrepro.core.manifest_rules import at, named_files
from trtrepro.system.files import inside, read_text

MANIFEST = "case.toml"
MAX_MANIFEST_BYTES = 2**20
_PACKAGE = Path(__file__).parent.parent


def shipped_cases() -> Path:
    """Inside the package when it is installed from a wheel, and at the top of a checkout."""
    return _PACKAGE / "cases" if (_PACKAGE / "cases").is_dir() else _PACKAGE.parent.parent / "cases"


def is_installed_copy(folder: Path) -> bool:
    return folder.is_relative_to(_PACKAGE)


def walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder under `root` with its file names, in order, leaving out hidden folders and environments."""
    for folder, folders, files in os.walk(root):
        if "pyvenv.cfg" in files:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        yield Path(folder), sorted(files)


def find_manifests(root: Path) -> list[Path]:
    if root.name == MANIFEST and root.is_file():
        return [root]
    if not root.is_dir():
        raise InputError(f"{root}: not a folder of cases" if root.exists() else f"{root}: no such folder")
    return [folder / MANIFEST for folder, files in walk(root) if MANIFEST in files]


def case_roots(given: Sequence[Path]) -> list[Path]:
    """The folders named by `--cases`; else `./cases` if it holds any; else the shipped cases."""
    if given:
        return list(given)
    local = Path("cases")
    return [local if local.is_dir() and any(MANIFEST in files for _, files in walk(local)) else shipped_cases()]


def all_manifests(given: Sequence[Path]) -> list[Path]:
    paths = (Path(os.path.abspath(path)) for root in case_roots(given) for path in find_manifests(root))
    return list(dict.fromkeys(paths))


def load_case(path: Path) -> Case:
    path = Path(os.path.abspath(path))
    return parse_case(read_text(path, MAX_MANIFEST_BYTES), path)


def check_files(case: Case) -> None:
    """Every file that the manifest names is there, inside the case's folder."""
    for variant in case.variants:
        for key, name in named_files(variant).items():
            with at(f"{variant.manifest}: {key}"):
                if not inside(case.folder, name).is_file():
                    raise InputError(f"no file {name!r}; {suggest(name, sorted(os.listdir(case.folder)))}")
