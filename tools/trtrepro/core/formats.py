"""Every stored file carries a `format` number, and a newer one is refused."""

from typing import TypeVar

import msgspec

from trtrepro.core.errors import InputError

T = TypeVar("T")


class _Versioned(msgspec.Struct):
    format: int


def require_known_format(found: object, newest: int) -> None:
    if isinstance(found, int) and found > newest:
        raise InputError(f"format {found} is newer than this trtrepro reads (format {newest}); upgrade trtrepro")


def decode_json(data: bytes | str, kind: type[T], newest: int) -> T:
    """One JSON object of a stored format."""
    try:
        require_known_format(msgspec.json.decode(data, type=_Versioned).format, newest)
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(str(error)) from error
