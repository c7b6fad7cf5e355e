"""Whether a rewritten model computes what the original does, as far as ONNX Runtime on the CPU can tell."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from trtrepro.core.caveats import all_compared
from trtrepro.core.errors import InputError, Unsupported
from trtrepro.core.job import Job
from trtrepro.core.manifest import Run
from trtrepro.graphs.operators import RANDOM
from trtrepro.graphs.validity import Validity
from trtrepro.graphs.walk import all_nodes
from trtrepro.runner.arrays import make_stored, same_arrays
from trtrepro.runner.comparison import TOLERANCES, Mismatch, compare_outputs, is_stated
from trtrepro.runner.expectation import Expectation, measured
from trtrepro.runner.inputs import Array, is_float
from trtrepro.runner.noise import bounds_of, excess
from trtrepro.runner.reference import Arrays, reference_runs
from trtrepro.runner.ties import with_ties
from trtrepro.workflows.trials.draft import Draft
from trtrepro.workflows.workaround.editing import apply_rule
from trtrepro.workflows.workaround.rules.casts import in_float32
from trtrepro.workflows.workaround.rules.selections import KEEPS_ROWS
from trtrepro.workflows.workaround.samples import Sample, samples, swollen
from trtrepro.workflows.workaround.site import Site

Judge = Literal["tolerance", "noise", "fixed tolerance"]

_BY_NOISE = "no tolerance was given, so it is held only to the rounding noise of float16; --atol and --rtol set yours"


class Agreement(Struct, frozen=True):
    result: Literal["same", "differs", "unchecked"]
    detail: str
    compared: bool = False  # with the original itself, in at least one run
    limits: tuple[str, ...] = ()


class _Run(NamedTuple):
    sample: Sample
    expected: Arrays
    actual: Arrays
    is_mended: bool  # the original could not take the sample, so the mended model gave `expected`


def _fixed_draw(site: Site) -> list[str] | None:
    """Two models draw other random numbers, and no rewrite changes a node that draws them."""
    if site.node.op_type not in RANDOM:
        return None
    output = site.node.output[0]
    return [site.op("Expand", site.constant(0.5, site.dtype(output)), site.op("Shape", *site.again(*site.node.input)))]


def _draws(draft: Draft) -> bool:
    return any(node.op_type in RANDOM for node in all_nodes(draft.model))


def _really_rounded(draft: Draft) -> Draft:
    """ONNX Runtime computes float16 in float32 and drops the Casts around it, unless the model has its own back."""
    return apply_rule(draft, in_float32) or draft


def _largest_difference(runs: Sequence[_Run]) -> float:
    pairs = ((run.actual[name], array) for run in runs for name, array in run.expected.items())
    with np.errstate(invalid="ignore"):
        errors = (np.abs(actual.astype(np.float64) - expected.astype(np.float64)) for actual, expected in pairs)
        return max(float(each.max(initial=0, where=np.isfinite(each))) for each in errors)


def _is_within(run: _Run, other: Expectation, stated: Run) -> bool:
    """Whether the errors of the run would pass in another run."""

    def passes(name: str, expected: Array, actual: Array) -> bool:
        if is_stated(name, stated) or name not in other.noise or not is_float(expected.dtype):
            return False
        if actual.shape != expected.shape or not expected.size:
            return False
        with np.errstate(invalid="ignore"):
            errors = np.abs(actual.astype(np.float64) - expected)
        bounds = bounds_of(other.values[name].astype(np.float64), other.noise[name])
        return bool(np.isfinite(errors).all() and not excess(errors, expected.astype(np.float64), bounds)[0].any())

    return all(passes(name, array, run.actual[name]) for name, array in run.expected.items())


def _says_something(outputs: Arrays) -> bool:
    return all(np.isfinite(array.astype(np.float64)).any() for array in outputs.values())


def _without_kept_rows(runs: list[_Run]) -> list[str]:
    """Cuts the outputs that have gained rows, and names them. If all have, the rows are what the model is for."""

    def is_longer(actual: Array, expected: Array) -> bool:
        return actual.shape[1:] == expected.shape[1:] and actual.shape > expected.shape != ()

    longer = {name for run in runs for name, each in run.expected.items() if is_longer(run.actual[name], each)}
    if longer == runs[0].expected.keys():
        return []
    for index, run in enumerate(runs):
        runs[index] = run._replace(actual=run.actual | {n: run.actual[n][: len(run.expected[n])] for n in longer})
    return sorted(longer)


class Equivalence:
    def __init__(self, original: Draft, job_for: Callable[[Draft], Job], *, thorough: bool) -> None:
        """`job_for` gives a job whose model is good until it is next called."""
        self._original, self._job_for, self._thorough = original, job_for, thorough
        self._job = job_for(original)
        self._known: dict[tuple[object, ...], Arrays | str] = {}

    def _job_of(self, draft: Draft) -> Job:
        return self._job_for((_draws(draft) and apply_rule(draft, _fixed_draw)) or draft)

    def _outputs(self, draft: Draft, taken: Sequence[Sample]) -> list[Arrays | str]:
        """For each sample, or why there are none."""
        found: list[Arrays | str] = []
        while rest := taken[len(found) :]:
            runs, refusal = reference_runs(self._job_of(draft), [sample.inputs for sample in rest])
            found += runs
            if refusal:  # a model that cannot be loaded takes no sample
                found += [str(refusal)] * (len(rest) - len(runs) if refusal.stage in ("parse", "build") else 1)
        return found[: len(taken)]

    def _of_original(self, taken: Sequence[Sample], *, widen: bool) -> list[Arrays | str]:
        """ONNX Runtime lacks many kernels for narrow floats, which a copy that computes in float32 avoids."""
        keys = [(str(sample), *(hash(array.tobytes()) for array in sample.inputs.values())) for sample in taken]
        new = {key: sample for key, sample in zip(keys, taken, strict=True) if key not in self._known}
        self._known |= zip(new, self._outputs(self._original, list(new.values())), strict=True)
        found = [self._known[key] for key in keys]
        if widen and isinstance(found[0], str):
            widened, _ = measured(self._job_of(self._original), [s.inputs for s in taken], "float32", tf32=False)
            found[: len(widened)] = [each.values for each in widened]
        return found

    def _runs(self, draft: Draft, taken: Sequence[Sample], mended: Draft | None) -> list[_Run]:
        """Raises Unsupported if one of the models cannot take a sample that it must."""
        expected = self._of_original(taken, widen=mended is None and self._original.checked[0] == Validity.VALID)
        refused = [index for index, outputs in enumerate(expected) if isinstance(outputs, str)] if mended else []
        for index, outputs in zip(refused, self._outputs(mended or draft, [taken[i] for i in refused]), strict=True):
            expected[index] = outputs
        usable = {index: outputs for index, outputs in enumerate(expected) if not isinstance(outputs, str)}
        for index in (index for index, sample in enumerate(taken) if sample.required and index not in usable):
            raise Unsupported(f"at {taken[index]}, the original: {expected[index]}")
        runs = []
        for index, actual in zip(usable, self._outputs(draft, [taken[i] for i in usable]), strict=True):
            if isinstance(actual, str):
                raise Unsupported(f"at {taken[index]}, the rewritten model: {actual}")
            runs.append(_Run(taken[index], usable[index], actual, index in refused))
        return runs

    def _expectations(self, runs: Sequence[_Run], mended: Draft | None, precision: str) -> list[Expectation]:
        """With their noise, where that can be measured and the user's tolerance does not decide."""
        plain = [Expectation(run.expected) for run in runs]
        if not runs or all(is_stated(name, self._job.run) for name in runs[0].expected):
            return plain
        job = self._job_of(mended or self._original)
        noisy, _ = measured(job, [run.sample.inputs for run in runs], precision, tf32=False, overflow=False)
        return noisy + plain[len(noisy) :]

    def _to_judge(
        self, runs: Sequence[_Run], mended: Draft | None, precision: str
    ) -> Iterator[tuple[_Run, Expectation]]:
        """Noise takes four runs to measure, so a large model's is measured again only where the first's is exceeded."""
        if runs and not self._thorough:
            (first,) = self._expectations(runs[:1], mended, precision)
            yield runs[0], first
            runs = [run for run in runs[1:] if not _is_within(run, first, self._job.run)]
        yield from zip(runs, self._expectations(runs, mended, precision), strict=True)

    def _judged(self, runs: Sequence[_Run], mended: Draft | None, precision: str) -> Agreement:
        unequal, stated = [run for run in runs if not same_arrays(run.actual, run.expected)], self._job.run
        tolerance, judges = TOLERANCES[precision], set[Judge]()
        ties = False

        def compare(actual: Arrays, wanted: Expectation) -> Mismatch | None:
            return compare_outputs(actual, wanted.values, stated, tolerance, noise=wanted.noise)

        for run, wanted in self._to_judge(unequal, mended, precision):
            if compare(run.actual, wanted):
                job, ties = self._job_of(mended or self._original), True
                mismatch, caveats = with_ties(job, run.sample.inputs, run.actual, wanted, compare, (precision, False))
                if mismatch:
                    return Agreement("differs", f"at {run.sample}, {mismatch.cause}")
                if not all_compared(caveats):
                    return Agreement("unchecked", f"at {run.sample}, {caveats[0]}")
            default: Judge = "noise" if wanted.noise else "fixed tolerance"
            judges |= {"tolerance" if is_stated(name, stated) else default for name in wanted.values}
        words: dict[Judge, str] = {
            "tolerance": "your tolerance",
            "noise": "float16's rounding noise" if precision == "float16" else "the model's own rounding noise",
            "fixed tolerance": f"a fixed tolerance of {tolerance:g}",
        }
        within = " and ".join(text for judge, text in words.items() if judge in judges)
        within += ", but for near ties that fall the other way" * ties
        how = f"within {within} (off by at most {_largest_difference(unequal):.2g})" if unequal else "bit for bit"
        is_lenient = precision == "float16" and bool(judges - {"tolerance"})
        return Agreement("same", how, limits=(_BY_NOISE,) * is_lenient)

    def _compare(self, draft: Draft, mended: Draft | None, precision: str) -> Agreement:
        given = make_stored(self._job.model, self._job.folder, self._job.run)
        taken, too_large = samples(draft, self._job_for(draft), given, thorough=self._thorough)
        if size := swollen(self._original, draft, taken[0].inputs):
            return Agreement("unchecked", f"at {taken[0]}, it makes a tensor of {size:,} values, too many to run here")
        runs = self._runs(_really_rounded(draft) if precision == "float16" else draft, taken, mended)
        if len(runs[0].expected) < len({tensor.name for tensor in self._job.model.outputs}):
            return Agreement("unchecked", "an output is not a numeric tensor")
        longer = ", ".join(_without_kept_rows(runs)) if KEEPS_ROWS in draft.limits else ""
        if (judged := self._judged(runs, mended, precision)).result != "same":
            return judged
        if not any(_says_something(run.expected) for run in runs):
            return Agreement(
                "unchecked", "an output was empty or not finite in every run; give real ones with --inputs"
            )

        def places(*, is_mended: bool) -> str:
            return "; ".join(dict.fromkeys(str(run.sample) for run in runs if run.is_mended == is_mended))

        parts, count = [], sum(not run.is_mended for run in runs)
        if count:
            source = f"{count} run{'s' * (count > 1)} in ONNX Runtime{' on your inputs' * bool(given)}"
            parts.append(f"{source}, {judged.detail}, at {places(is_mended=False)}")
        if mended and (where := places(is_mended=True)):
            agrees = "" if mended.key == draft.key else f" and agrees with the mended original, {judged.detail}"
            parts.append(f"ONNX Runtime cannot run the original at {where}. There this one runs{agrees}")
        parts += [f"Not compared: the added rows of {longer}"] * bool(longer)
        parts += ["Each random operator gave a constant"] * _draws(draft)
        parts += [f"Too large to run here: {'; '.join(too_large)}"] * bool(too_large)
        added = (f"the dropped rows now also end {longer}, which the caller must cut to length",) * bool(longer)
        return Agreement("same", ". ".join(parts), bool(count), judged.limits + added)

    def check(self, draft: Draft, mended: Draft | None = None, *, lowers: bool = False) -> Agreement:
        """`mended` stands in for the original where that cannot run. `lowers` says that the draft uses float16."""
        try:
            return self._compare(draft, mended, "float16" if lowers else "float32")
        except (Unsupported, InputError) as error:
            return Agreement("unchecked", str(error))
