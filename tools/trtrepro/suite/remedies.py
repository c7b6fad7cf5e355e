"""`workarounds.jsonl`: beside a case, the rewrites and settings that were seen to get round its failures."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from trtrepro.core.errors import at
from trtrepro.core.formats import decode_json
from trtrepro.core.words import Stage, Status
from trtrepro.suite.observed import MAX_OBSERVED_BYTES, editing_case
from trtrepro.system.files import read_text, write_whole

REMEDIES = "workarounds.jsonl"
Key = tuple[str, str, str, str]  # the variant, toolchain, target and driver


class Remedy(Struct, frozen=True, kw_only=True, omit_defaults=True):
    format: Literal[1]
    variant: str
    toolchain: str
    target: str
    driver: str
    unlisted: bool = False  # on a GPU that NVIDIA does not list for that toolchain
    stage: Stage  # with `status` and `signature`, the failure that it removes
    status: Status
    signature: str = ""
    steps: tuple[str, ...]
    description: str
    reached: Stage  # by the changed model
    partly: bool = False  # compared
    checked: str = ""  # how it was held against the original
    narrows: tuple[str, ...] = ()
    model: str  # with `settings`, as in observed.jsonl
    settings: str

    @property
    def failure(self) -> tuple[str, str, str]:
        return self.stage, self.status, self.signature

    @property
    def key(self) -> Key:
        return self.variant, self.toolchain, self.target, self.driver


def read_remedies(folder: Path) -> list[Remedy]:
    path, remedies = folder / REMEDIES, []
    for number, line in enumerate(read_text(path, MAX_OBSERVED_BYTES).split("\n") if path.exists() else (), 1):
        if line.strip():
            with at(f"{path}: line {number}"):
                remedies.append(decode_json(line, Remedy, 1))
    return remedies


def update_remedy(folder: Path, key: Key, remedy: Remedy | None) -> None:
    """None takes back what was recorded for that cell."""
    with editing_case(folder):
        remedies = {each.key: each for each in read_remedies(folder)} | {key: remedy}
        if kept := [each for _, each in sorted(remedies.items()) if each]:
            write_whole(folder / REMEDIES, msgspec.json.Encoder().encode_lines(kept))
        else:
            (folder / REMEDIES).unlink(missing_ok=True)
