"""Every toolchain on this machine, found or added."""

from collections.abc import Sequence

from trtrepro.core.errors import InputError
from trtrepro.core.job import Toolchain
from trtrepro.core.versions import has_prefix, split_id
from trtrepro.toolchains.added import examine, read_entries
from trtrepro.toolchains.discovery import discover
from trtrepro.toolchains.inventory import Inventory, counted_once, same_release


def take_inventory() -> Inventory:
    everything = Inventory()
    for entry in read_entries():
        everything.extend(examine(entry))
    everything.extend(discover())
    return Inventory(counted_once(everything.toolchains), list(dict.fromkeys(everything.problems)))


def all_toolchains() -> list[Toolchain]:
    """Unique by id, sorted by product and version."""
    return take_inventory().toolchains


def is_named_by(toolchain: Toolchain, prefix: str) -> bool:
    """`trt-8.6.1.6` also names the wheel that calls itself 8.6.1."""
    product, version = split_id(prefix)
    return has_prefix(toolchain.id, prefix) or (
        product == toolchain.product and same_release(toolchain.version, version)
    )


def select_toolchains(prefixes: Sequence[str]) -> list[Toolchain]:
    """The toolchains that any prefix names, or all of them if there is no prefix."""
    inventory = take_inventory()
    for prefix in prefixes:
        split_id(prefix)
        if not any(is_named_by(toolchain, prefix) for toolchain in inventory.toolchains):
            here = ", ".join(toolchain.id for toolchain in inventory.toolchains) or "none"
            broken = "".join(f"{problem.where}: {problem.cause}\n" for problem in inventory.problems)
            raise InputError(
                f"no toolchain here matches {prefix} (here: {here}).\n{broken}"
                f"Install it with `trtrepro toolchains add {prefix.strip().lower()}`."
            )
    return [
        toolchain
        for toolchain in inventory.toolchains
        if not prefixes or any(is_named_by(toolchain, prefix) for prefix in prefixes)
    ]
