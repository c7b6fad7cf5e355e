"""Versions are tuples of integers, and a short one covers all that start with it: `8.6` covers `8.6.1.6`.

    range  = "*" | clause ("," clause)*
    clause = [">=" | "<=" | "==" | "!=" | ">" | "<" | "="] version [".*"]

PEP 440 is not used because there `==8.6` and `<=8.6` both exclude 8.6.1.6.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from trtrepro.core.errors import InputError
from trtrepro.core.words import PRODUCT_NAMES, PRODUCTS, Product

Version = tuple[int, ...]
Span = tuple[Version, Version]  # from the first, up to but not including the second

_NUMBERS = r"v?([0-9]{1,9}(?:\.[0-9]{1,9}){0,5})"
_CLAUSE = re.compile(rf"(>=|<=|==|!=|>|<|=)?\s*{_NUMBERS}(?:\.[*x])?(?:\s*,\s*|\s+(?=[<>=!])|\Z)", re.IGNORECASE)
_FIRST: Version = ()
_END: Version = (10**10,)


def parse_version(text: str) -> Version:
    found = re.fullmatch(_NUMBERS, text.strip(), re.IGNORECASE)
    if not found:
        raise InputError(f"{text!r} is not a version such as 8.6.1")
    return tuple(int(part) for part in found[1].split("."))


def format_version(version: Version) -> str:
    return ".".join(map(str, version))


@lru_cache(maxsize=1024)
def split_id(text: str) -> tuple[Product, Version]:
    """A toolchain id, or a prefix of one (`rtx`, `rtx-1.6`), as product and version."""
    name, dash, version = text.strip().lower().partition("-")
    if name not in PRODUCTS or (dash and not version.lstrip("v")[:1].isdigit()):
        products = ", ".join(f"{product} ({PRODUCT_NAMES[product]})" for product in PRODUCTS)
        raise InputError(f"{text!r} is not a toolchain such as rtx-1.6; the products are {products}")
    return name, parse_version(version) if dash else ()


def has_prefix(toolchain_id: str, prefix: str) -> bool:
    """Whole components only: `trt-10.1` does not select `trt-10.13`."""
    (product, version), (wanted, start) = split_id(toolchain_id), split_id(prefix)
    return product == wanted and version[: len(start)] == start


def end_of(version: Version) -> Version:
    """The first version that `version` does not cover: 8.7 for 8.6."""
    return (*version[:-1], version[-1] + 1)


def _span(version: Version) -> Span:
    start = version
    while start and start[-1] == 0:
        start = start[:-1]
    return start, end_of(version)


def _intersect(left: tuple[Span, ...], right: tuple[Span, ...]) -> tuple[Span, ...]:
    spans = ((max(a[0], b[0]), min(a[1], b[1])) for a in left for b in right)
    return tuple(span for span in spans if span[0] < span[1])


@dataclass(frozen=True)
class VersionRange:
    spans: tuple[Span, ...]

    def covers(self, version: Version) -> bool:
        return bool(_intersect(self.spans, (_span(version),)))

    def overlaps(self, other: "VersionRange") -> bool:
        return bool(_intersect(self.spans, other.spans))

    def end_before(self, version: Version) -> Version | None:
        """Where the range last ended at or below `version`. The larger this is, the nearer the range."""
        return max((end for _, end in self.spans if end <= version), default=None)


@lru_cache(maxsize=1024)
def parse_range(text: str) -> VersionRange:
    spans: tuple[Span, ...] = ((_FIRST, _END),)
    rest = text.strip().replace("\u2265", ">=").replace("\u2264", "<=")
    if rest == "*":
        return VersionRange(spans)
    while True:
        clause = _CLAUSE.match(rest)
        if not clause:
            raise InputError(f'{text!r} is not a version range such as "8.6" or ">=1.4,<1.7"')
        start, end = _span(parse_version(clause[2]))
        allowed = {
            ">=": ((start, _END),),
            ">": ((end, _END),),
            "<=": ((_FIRST, end),),
            "<": ((_FIRST, start),),
            "!=": ((_FIRST, start), (end, _END)),
        }.get(clause[1], ((start, end),))
        spans = _intersect(spans, allowed)
        if not spans:
            raise InputError(f"no version satisfies {text!r}: a comma means `and`")
        if not (rest := rest[clause.end() :]):
            return VersionRange(spans)
