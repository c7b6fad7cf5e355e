"""A model at an HTTP address, trusted only by its SHA-256."""

from pathlib import Path
from urllib.parse import urlsplit

from trtrepro.core.digests import digest
from trtrepro.core.errors import InputError, Unavailable
from trtrepro.models.impostors import HEAD_BYTES, impostor
from trtrepro.models.onnx_file import MAX_ONNX_BYTES
from trtrepro.models.stored import Found, stored_model
from trtrepro.system import progress
from trtrepro.system.files import sha256_of

CONNECT_SECONDS = 5
SILENCE_SECONDS = 30

_STATUSES = {
    401: "it is private or does not exist; check the name and your access",
    403: "access is refused from here; check the name and your access",
    404: "not found; check the name",
    429: "too many requests; try again later",
}


def explain_status(status: int) -> str:
    return f"HTTP {status}, {_STATUSES.get(status, 'try again later')}"


def url_model(url: str, sha256: str) -> Found:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise InputError(f"model.url is not a valid address: {error}") from error
    # Messages and records end up in reports, so they leave out passwords and signed queries.
    label = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    name = "model.onnxtxt" if parts.path.lower().endswith(".onnxtxt") else "model.onnx"

    def write(folder: Path) -> None:
        with progress.working(f"Downloading {label}"):
            _download(url, label, folder / name)
        require_hash(folder / name, sha256, label)

    return stored_model(digest("url", sha256, name), label, name, write)


def require_hash(path: Path, expected: str, label: str) -> None:
    if (actual := sha256_of(path)) != expected:
        with path.open("rb") as file:
            cause = impostor(file.read(HEAD_BYTES)) or "if the file was changed on purpose, update model.sha256"
        raise Unavailable(f"{label} has the SHA-256 {actual}, not {expected}: {cause}")


def _download(url: str, label: str, path: Path) -> None:
    import httpx

    timeout = httpx.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS)
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=timeout) as response, path.open("wb") as file:
            if not response.is_success:
                raise Unavailable(f"cannot download {label}: {explain_status(response.status_code)}")
            _require_size(int(response.headers.get("content-length", 0)), label)
            for chunk in response.iter_bytes():
                file.write(chunk)
                _require_size(file.tell(), label)
    except httpx.InvalidURL as error:
        raise InputError(f"model.url is not a valid address: {error}") from error
    except httpx.HTTPError as error:
        started = path.exists() and path.stat().st_size
        cause = f"cut off after {started} bytes" if started else str(error) or type(error).__name__
        raise Unavailable(f"cannot download {label}: {cause}; check the network and try again") from error


def _require_size(size: int, label: str) -> None:
    if size > MAX_ONNX_BYTES:
        raise InputError(f"{label}: larger than the limit of {MAX_ONNX_BYTES // 2**20} MiB for one ONNX file")
