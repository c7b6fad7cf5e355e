"""Toolchains as people and scripts read them."""

from collections.abc import Sequence

import msgspec

from trtrepro.core.job import Toolchain
from trtrepro.core.versions import format_version
from trtrepro.core.words import ORT_PROVIDERS, Driver


def usable_drivers(toolchain: Toolchain) -> list[Driver]:
    """Leaves out the providers that a build of ONNX Runtime lacks."""
    return [driver for driver in toolchain.drivers if ORT_PROVIDERS.get(driver) in (None, *toolchain.providers)]


def location_of(toolchain: Toolchain) -> str:
    if toolchain.image:
        return f"{toolchain.engine} image {toolchain.details.get('image', toolchain.image)}"
    return ", ".join(filter(None, (toolchain.python, toolchain.executable)))


def as_record(toolchain: Toolchain) -> dict[str, object]:
    extra = {"version": format_version(toolchain.version), "drivers": usable_drivers(toolchain)}
    return {"id": toolchain.id, **msgspec.structs.asdict(toolchain), **extra}


def as_table(toolchains: Sequence[Toolchain]) -> str:
    if not toolchains:
        return "No toolchains here. Install one with `trtrepro toolchains add rtx`."
    rows = [("TOOLCHAIN", "DRIVERS", "ORIGIN", "WHERE")]
    rows += [(one.id, ",".join(usable_drivers(one)), one.origin, location_of(one)) for one in toolchains]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
