"""Digests of plain values and structs. Evidence and the store hold them, so the encoding must not change."""

import hashlib
import json

import msgspec


def digest(*parts: object) -> str:
    # msgspec's own JSON would write nan, inf and -inf alike.
    return hashlib.sha256(json.dumps(msgspec.to_builtins(parts, enc_hook=str), sort_keys=True).encode()).hexdigest()


def short_digest(*parts: object) -> str:
    return digest(*parts)[:16]
