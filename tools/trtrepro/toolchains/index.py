"""Which wheels the configured package indexes offer for this platform."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import httpx
from packaging import tags
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import Version as PackageVersion

from trtrepro.core.errors import Blocked
from trtrepro.system.environments import package_sources

# File names are all we need, and this finds them in the JSON and the HTML form of an index alike.
_WHEEL_NAME = re.compile(r"(?<![\w.+!-])[\w.+!-]{1,250}\.whl")


class Wheel(NamedTuple):
    version: PackageVersion
    python_minor: int | None  # None if any Python 3 will do


def wheels_of(package: str) -> list[Wheel]:
    """Of final releases only."""
    platforms = {"any", *tags.platform_tags()}
    wheels = []
    for file_name in _file_names(package):
        with suppress(InvalidWheelFilename):
            name, version, _, wheel_tags = parse_wheel_filename(file_name)
            if name == canonicalize_name(package) and not version.is_prerelease:
                for tag in wheel_tags:
                    if tag.platform in platforms and (python := re.fullmatch(r"py3|cp3(\d+)", tag.interpreter)):
                        wheels.append(Wheel(version, int(python[1]) if python[1] else None))
    return wheels


def _file_names(package: str) -> set[str]:
    names: set[str] = set()
    failure = None
    for source in _sources(package):
        try:
            names.update(_WHEEL_NAME.findall(unquote(_listing(source))))
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # The address may hold a password.
            cause = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else error
            failure = f"the package index at {urlsplit(source).hostname} did not list {package} ({cause})"
    if failure and not names:
        raise Blocked(f"{failure}; check the network, or name another index in UV_DEFAULT_INDEX")
    return names


def _sources(package: str) -> Iterator[str]:
    for option, address in package_sources():
        yield address if option == "find-links" else f"{address.rstrip('/')}/{package}/"


def _listing(source: str) -> str:
    if source.startswith(("http://", "https://")):
        response = httpx.get(source, follow_redirects=True, timeout=60)
        return "" if response.status_code == httpx.codes.NOT_FOUND else response.raise_for_status().text
    path = Path(url2pathname(urlsplit(source).path) if source.startswith("file:") else source)
    page = path / "index.html" if path.is_dir() else path
    if page.is_file():
        return page.read_text(encoding="utf-8", errors="replace")
    return " ".join(wheel.name for wheel in path.glob("*.whl"))
