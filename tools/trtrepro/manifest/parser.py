"""From the text of `case.toml` to a Case."""

import re
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from trtrepro.core.case import Case, Variant
from trtrepro.core.errors import InputError, at, suggest
from trtrepro.core.flags import normalise_flags
from trtrepro.core.manifest import FORMAT, SOURCE_KEYS, Manifest
from trtrepro.manifest.rules import check_advisories, check_expectations, check_variant
from trtrepro.manifest.typed_toml import convert_table, parse_toml

MAX_ENTRIES = 200  # of variants, and of expectations
_WORD_KEYS = {"product", "products", "stage", "status", "drivers", "targets", "fidelity", "shows_on", "sha256"}
_PATH_KEYS = {"file", "script", "network", "torch", "inputs", "waivers"}
_LIST_KEYS = {"links", "tags", "products", "drivers", "targets", "shows_on", "variants", "requirements", "files"}
_LIST_KEYS |= {"op", "types", "gives", "when", "model_types"}
_FREE_TABLES = {"args", "options", "dims", "attributes", "unless"}
_NAMED_TABLES = {"variants", "inputs", "outputs", "models"}
_SCRIPT_KEYS = ("args", "weights")


def tidy(value: Any, key: str = "") -> Any:
    """Forgives what cannot be meant another way: letter case in names, one item for a list, backslashes in paths."""
    if isinstance(value, dict) and key not in _FREE_TABLES:
        if key in _NAMED_TABLES:
            return {name: tidy(item) for name, item in value.items()}
        tidied = {name: tidy(item, name) for name, item in value.items()}
        return {name: [item] if name in _LIST_KEYS and isinstance(item, str) else item for name, item in tidied.items()}
    if isinstance(value, list):
        return [tidy(item, key) for item in value]
    if isinstance(value, str) and key in _WORD_KEYS:
        return re.sub(r"^sm[ _-]?(\d+)\.?(\d)$", r"sm\1\2", value.strip().lower())
    if isinstance(value, str) and key in _PATH_KEYS:
        return value.strip().replace("\\", "/")
    if isinstance(value, str) and key in ("signal", "links", "link", "url", "tags"):
        return value.strip().upper() if key == "signal" else value.strip()
    return value


def _merge(base: dict[str, Any], change: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in change.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_tables else value
    return merged


def _apply(base: dict[str, Any], change: dict[str, Any]) -> dict[str, Any]:
    """A variant that names another source drops the case's source, and what belonged to it."""
    new, old = change.get("model", {}), base["model"]
    source = next((key for key in SOURCE_KEYS if key in new), None)
    if source is not None:
        dropped = ("sha256",) if source in old else (*SOURCE_KEYS, "sha256", "model_type", *_SCRIPT_KEYS)
        old = {key: value for key, value in old.items() if key not in dropped}
    if new.get("fidelity") == "original":
        old = {key: value for key, value in old.items() if key != "shows_on"}
    run = dict(base.get("run", {}))
    for table in ("inputs", "outputs"):  # one input's range, values and file exclude each other
        run[table] = {k: v for k, v in run.get(table, {}).items() if k not in change.get("run", {}).get(table, {})}
    return _merge(base | {"model": old, "run": run}, change)


def _variant(name: str, manifest: Manifest, path: Path) -> Variant:
    with at("build.flags"):
        flags = normalise_flags(manifest.build.flags)
    variant = Variant(
        case=path.parent.name,
        name=name,
        folder=path.parent,
        manifest=path,
        title=manifest.title,
        links=manifest.links,
        tags=manifest.tags,
        model=manifest.model,
        flags=flags,
        drivers=manifest.build.drivers,
        options=manifest.build.options,
        run=manifest.run,
        limits=manifest.limits,
        requires=manifest.requires,
        targets=manifest.targets,
        expect=tuple(expect for expect in manifest.expect if not expect.variants or name in expect.variants),
        case_expect=manifest.expect,
    )
    check_variant(variant)
    return variant


def _link_baseline(variant: Variant, variants: dict[str, Variant]) -> Variant:
    slow = variant.run.slow
    if slow is None or slow.than == variant.name:
        return variant
    if slow.than not in variants:
        raise InputError(f"run.slow.than: no variant {slow.than!r}; {suggest(slow.than, variants)}")
    return replace(variant, slow_baseline=variants[slow.than])


def parse_case(text: str, path: Path) -> Case:
    """`path` names the manifest in messages and gives the case its name. Nothing is read from it."""
    with at(path):
        data = parse_toml(text, FORMAT)
        try:
            data = tidy(data)
        except RecursionError as error:
            raise InputError("tables are nested too deeply") from error
        manifest = convert_table(data, Manifest)
        if max(len(manifest.variants), len(manifest.expect)) > MAX_ENTRIES:
            raise InputError(f"a case may have at most {MAX_ENTRIES} variants and {MAX_ENTRIES} expectations")
        if manifest.variant in manifest.variants:
            raise InputError(f"variants.{manifest.variant}: the case itself is the variant of this name")
        check_expectations(manifest.expect, [manifest.variant, *manifest.variants])
        check_advisories(manifest.advisory, [manifest.variant, *manifest.variants])
        variants = {manifest.variant: _variant(manifest.variant, manifest, path)}
        for name, change in data.pop("variants", {}).items():
            with at(f"variants.{name}"):
                variant = _variant(name, convert_table(_apply(data, change), Manifest), path)
                variants[name] = replace(variant, notes=" ".join(manifest.variants[name].notes.split()))
        return Case(
            name=path.parent.name,
            folder=path.parent,
            title=manifest.title,
            links=manifest.links,
            tags=manifest.tags,
            notes=manifest.notes,
            workaround=manifest.workaround,
            fault=manifest.fault,
            advisories=manifest.advisory,
            expect=manifest.expect,
            variants=tuple(_link_baseline(variant, variants) for variant in variants.values()),
        )
