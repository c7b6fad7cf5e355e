"""The zip: small enough for GitHub, and with nothing of this machine in its headers."""

import shutil
import zlib
from collections.abc import Iterable
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

MAX_ZIP_BYTES = 25 * 10**6
_CHUNK_BYTES = 2**20
_UNIX, _REGULAR_FILE = 3, 0o100644


def packs_into(files: Iterable[Path], limit: int) -> bool:
    """Stops at the limit, so the answer for gigabytes of trained weights comes at once."""
    packer, size = zlib.compressobj(), 0
    for path in files:
        with path.open("rb") as file:
            while size <= limit and (chunk := file.read(_CHUNK_BYTES)):
                size += len(packer.compress(chunk))
    return size + len(packer.flush()) <= limit


def write_zip(path: Path, files: dict[str, Path]) -> None:
    with ZipFile(path, "w") as archive:
        for name, source in files.items():
            entry = ZipInfo(name)  # dated 1980, with no owner
            entry.compress_type, entry.file_size = ZIP_DEFLATED, source.stat().st_size
            entry.create_system, entry.external_attr = _UNIX, _REGULAR_FILE << 16
            with source.open("rb") as file, archive.open(entry, "w") as member:
                shutil.copyfileobj(file, member, _CHUNK_BYTES)
