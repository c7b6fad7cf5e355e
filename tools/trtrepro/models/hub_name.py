"""From a name such as `hf:openai/whisper-tiny` to the files of one commit."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import msgspec

from trtrepro.core.digests import digest
from trtrepro.core.errors import InputError, Unavailable, suggest
from trtrepro.core.hub_names import PREFIX, hub_named, name_of, spelling
from trtrepro.core.manifest import Hub, ModelSource
from trtrepro.models import store
from trtrepro.models.hub import explained
from trtrepro.models.url import CONNECT_SECONDS
from trtrepro.system import progress

CONFIG = "config.json"
_USUAL_FILES = ("model.onnx", "onnx/model.onnx")
# The first kind that a repository has is used. PyTorch reads the second with a loader that refuses code.
_WEIGHTS = (r"model(-\d+-of-\d+)?\.safetensors(\.index\.json)?", r"pytorch_model(-\d+-of-\d+)?\.bin(\.index\.json)?")
_MOST_LISTED = 12
_QUANTIZED = re.compile(r"[_.-](b?fp?16|[qu]*int\d|q\d|bnb\d|quant)[^/]*$", re.IGNORECASE)


class Pin(NamedTuple):
    hub: Hub
    model_type: str


def is_hub_name(word: Path) -> bool:
    """A file whose name begins like one is still that file."""
    return word.as_posix().startswith(PREFIX) and not word.exists()


def hub_source(name: str) -> ModelSource:
    """`hf:OWNER/NAME[@REVISION][:FILE]` as a source. Raises InputError or Unavailable."""
    pin = pinned(hub_named(name))
    return ModelSource(hub=pin.hub, model_type=pin.model_type)


def pinned(hub: Hub) -> Pin:
    """One commit's ONNX file with its external data, or else no `file`, and in `files` what an export needs.

    The hub is asked once, so that both sides of a gate and every later run get the same model, with no network.
    """

    def make(folder: Path) -> dict[str, Any]:
        answer = _ask(hub)
        (folder / "hub.json").write_bytes(msgspec.json.encode(answer.hub))
        return {**msgspec.to_builtins(answer.hub), "model_type": answer.model_type}

    entry = store.fetch(digest("pin", hub.repo, hub.revision, hub.file), f"the commit of {spelling(hub)}", make)
    facts = dict(entry.record.facts)
    model_type, found = facts.pop("model_type", ""), msgspec.convert(facts, Hub)
    if name_of(found) != name_of(hub):
        _say_once(f"{name_of(hub)} is {name_of(found)}")
    return Pin(found, model_type)


@cache
def _say_once(line: str) -> None:
    progress.say(line)


def _ask(hub: Hub) -> Pin:
    import huggingface_hub

    with explained(hub, "the list of files"):
        info = huggingface_hub.model_info(hub.repo, revision=hub.revision, timeout=CONNECT_SECONDS)
    if not (info.sha and isinstance(info.sha, str)):
        raise Unavailable(f"the hub's answer for {spelling(hub)} names no commit; check HF_ENDPOINT")
    names = sorted(sibling.rfilename for sibling in info.siblings or ())
    model_type = str((info.config or {}).get("model_type") or "")
    if file := _onnx_file(hub, [name for name in names if name.lower().endswith(".onnx")]):
        beside = re.escape(file) + r"[._]data(_\d+)?|" + re.escape(str(PurePosixPath(file).with_suffix(".data")))
        return Pin(Hub(repo=hub.repo, revision=info.sha, file=file, files=_matching(beside, names)), model_type)
    weights = next(filter(None, (_matching(kind, names) for kind in _WEIGHTS)), ())
    if not weights or CONFIG not in names or not model_type:
        raise Unavailable(
            f"{spelling(hub)} has no ONNX file, and is not a transformers model with a {CONFIG} and PyTorch weights"
            + (f" (its library is {info.library_name})" if info.library_name else "")
            + "; export it with its own tools, and name the .onnx file"
        )
    return Pin(Hub(repo=hub.repo, revision=info.sha, files=(CONFIG, *weights)), model_type)


def _matching(pattern: str, names: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for name in names if re.fullmatch(pattern, name))


def _onnx_file(hub: Hub, models: list[str]) -> str | None:
    if hub.file and hub.file not in models:
        hint = suggest(hub.file, models) if models else "it has no ONNX file, so name none to have it exported"
        raise InputError(f"{spelling(hub)} has no {hub.file}; {hint}")
    if likely := [name for name in (hub.file, *_USUAL_FILES) if name in models]:
        return likely[0]
    if len(models) > 1:
        first = sorted(models, key=lambda name: (bool(_QUANTIZED.search(name)), len(name)))[:_MOST_LISTED]
        more = f"\n  and {len(models) - len(first)} more" if len(models) > len(first) else ""
        listed = "".join(f"\n  {spelling(hub, name)}" for name in first)
        raise InputError(f"{spelling(hub)} has {len(models)} ONNX files; name one:{listed}{more}")
    return models[0] if models else None
