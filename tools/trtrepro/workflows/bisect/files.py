"""One model's history from results files, since a host with a GPU may hold only one release."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from trtrepro.core.case import Variant
from trtrepro.core.errors import InputError
from trtrepro.core.result import Result
from trtrepro.core.versions import has_prefix, parse_range, split_id
from trtrepro.suite.current import Current
from trtrepro.suite.results import cells_of, read_results
from trtrepro.workflows.bisect.search import Bisection, UntestedVersion, bisection_of


def read_files(paths: Sequence[Path]) -> list[Result]:
    return [result for path in paths for result in read_results(path) if result.toolchain]


def results_about(variant: Variant, results: Sequence[Result]) -> list[Result]:
    """Those of the same model, flags and inputs, whatever it was called there. One that saw no model goes by name."""
    current = Current(variant)

    def is_about(result: Result) -> bool:
        if not result.model_identity:
            return result.key[:2] == (variant.case, variant.name)
        return not variant.model.unavailable and not current.what_changed(result) and current.has_settings_of(result)

    return [replace(result, case=variant.case, variant=variant.name) for result in results if is_about(result)]


def _chosen(results: Sequence[Result], variants: Sequence[Variant], paths: Sequence[Path]) -> list[Result]:
    files = ", ".join(map(str, paths))
    if not variants:
        if len(names := sorted({result.case for result in results})) != 1:
            raise InputError(
                f"{files}: there are {len(names)} models here; name the one to follow: {', '.join(names[:10])}"
            )
        return list(results)
    if not (own := [result for variant in variants for result in results_about(variant, results)]):
        raise InputError(f"{files}: no result is of {variants[0].case} with these model bytes, flags and inputs")
    return own


def holds(paths: Sequence[Path], name: str) -> bool:
    return any(result.case == name for result in read_files(paths))


def bisect_files(
    paths: Sequence[Path],
    variants: Sequence[Variant],
    toolchains: Sequence[str],
    targets: Sequence[str],
    drivers: Sequence[str],
    versions: str,
    name: str = "",
    variant: str | None = None,
) -> Bisection:
    """`name` is that of a model which only the files know.

    Hosts may have other models of one architecture, so cells are lined up by that.
    """
    everything, wanted = read_files(paths), parse_range(versions)

    def is_wanted(toolchain: str) -> bool:
        named = not toolchains or any(has_prefix(toolchain, prefix) for prefix in toolchains)
        return named and wanted.covers(split_id(toolchain)[1])

    order = sorted(filter(is_wanted, {result.toolchain for result in everything}), key=split_id)
    if len(products := {split_id(toolchain)[0] for toolchain in order}) > 1:
        raise InputError(f"bisect follows one product's versions; choose one with --toolchain {min(products)}")
    own = _chosen([result for result in everything if name in ("", result.case)], variants, paths)
    if variant is not None and not (own := [result for result in own if result.variant == variant]):
        raise InputError(f"{', '.join(map(str, paths))}: no result is of the variant {variant!r}")
    lines: dict[tuple[object, ...], list[Result]] = defaultdict(list)
    for result in sorted(cells_of(own, ""), key=lambda result: split_id(result.toolchain)):
        if result.toolchain in order and result.is_among(targets, drivers):
            lines[result.variant, result.place, result.driver].append(result)
    absent = [
        UntestedVersion(name, "its file has no result for this model")
        for name in order
        if all(r.toolchain != name for r in own)
    ]
    return bisection_of(own[0].case, list(lines.values()), order, absent)
