"""Runs one cell and gives its result."""

from msgspec.structs import replace

from trtrepro.core.digests import short_digest
from trtrepro.core.errors import Blocked, InputError, NotObserved
from trtrepro.core.job import Job
from trtrepro.core.observation import Observation, same_outcome
from trtrepro.core.result import Result
from trtrepro.suite.advisories import advice_for_job
from trtrepro.suite.describe import blank_result, with_job, with_log, with_observation
from trtrepro.suite.evidence import Evidence, Setting, fits, gather
from trtrepro.suite.jobs import job_for, observe_cell
from trtrepro.suite.matrix import Cell
from trtrepro.suite.observed import read_records
from trtrepro.suite.results import as_flaky
from trtrepro.suite.verdicts import weigh
from trtrepro.system.files import named_file, sha256_of


def _evidence(cell: Cell, job: Job, result: Result) -> tuple[Evidence, str]:
    variant = cell.variant
    records = read_records(variant.folder) if variant.manifest else ()
    where = Setting(
        product=cell.toolchain.product,
        version=cell.toolchain.version,
        architecture=cell.target.architecture,
        driver=cell.driver,
        gpu_visible=bool(cell.target.gpus),
        model=result.model_identity or "",
        settings=result.settings,
    )
    # The shape in an input's file reaches even an engine that is only built.
    files = [sha256_of(named_file(job.folder, spec.file)) for spec in job.run.inputs.values() if spec.file]
    basis = short_digest(variant.case_expect, records, variant.model.label, variant.limits, *files)
    return gather(variant, records, where), basis


def _repeat(cell: Cell, job: Job, evidence: Evidence, times: int, confirm: bool) -> list[Observation]:
    """The first observation, and any that check it in a fresh process."""
    fresh = replace(job, fresh=True)
    seen = [observe_cell(cell, job)]
    if seen[0].status == "timeout":
        again = observe_cell(cell, fresh)
        if again.status == "timeout":
            seen.append(again)
        else:
            seen = [replace(again, notes=(*again.notes, "a first try reached the time limit, and this one did not"))]
    # A GPU's warm worker has run other models before this one.
    in_doubt = confirm or (job.target.gpus and not job.fresh and seen[0].stage != "parse")
    if weigh(evidence, seen[0]).verdict in ("regressed", "changed") or (in_doubt and seen[0].failed):
        times = max(times, 2)
    return seen + [observe_cell(cell, fresh) for _ in range(times - len(seen))]


def _judged(cell: Cell, result: Result, evidence: Evidence, repeats: list[Observation]) -> Result:
    seen = repeats[0]
    judgement = weigh(evidence, seen)
    result = with_observation(replace(result, notes=seen.notes + judgement.notes), seen)
    result = replace(
        result,
        verdict=judgement.verdict,
        fails=judgement.fails,
        confirmed=len(repeats) > 1,
        evidence=str(judgement.claim or ""),
        shows_reported=any(expect.match and fits(expect, seen) for expect in cell.variant.expect),
    )
    if differing := [other for other in repeats if not same_outcome(seen, other)]:
        return as_flaky(result, str(differing[0]), len(repeats) - len(differing), len(repeats))
    return result


def _still_holds(earlier: Result, now: Result) -> bool:
    """A script's hash leaves out its arguments, which its identity covers."""
    then, current = ((r.model_sha256, r.model_identity, r.settings, r.basis) for r in (earlier, now))
    return then == current and earlier.status is not None


def run_cell(
    cell: Cell,
    *,
    repeat: int = 1,
    fresh: bool = False,
    confirm: bool = False,
    timed: bool = False,
    earlier: Result | None = None,
) -> Result:
    """`confirm` checks every failure in a fresh process. `earlier` is returned if nothing has changed since.

    Bad input is raised for a model given directly. In a case or a project it blocks the cell, so that others still run.
    """
    result = _run(cell, repeat, fresh, confirm, timed, earlier)
    return replace(result, fails=result.status != "ok" or result.verdict == "flaky") if cell.variant.project else result


def _run(cell: Cell, repeat: int, fresh: bool, confirm: bool, timed: bool, earlier: Result | None) -> Result:
    from trtrepro.models.resolve import pinned_name  # late, since collecting has no need of onnx

    result = blank_result(cell)
    try:
        job = replace(job_for(cell), fresh=fresh, timed=timed)
        result = replace(with_job(result, job), hub=pinned_name(cell.variant))
        evidence, basis = _evidence(cell, job, result)
        result = replace(result, basis=basis)
        if earlier and _still_holds(earlier, result):
            fails = earlier.fails and earlier.about == result.about
            result = replace(
                earlier, title=result.title, rerun=result.rerun, subject=result.subject, hub=result.hub, fails=fails
            )
        else:
            result = _judged(cell, result, evidence, _repeat(cell, job, evidence, repeat, confirm))
        is_advised = result.has_built and (result.is_architecture or not cell.variant.manifest)
        return replace(result, advisories=advice_for_job(job) if is_advised else ())
    except NotObserved as error:
        problem = error
    except InputError as error:
        if cell.variant.subject == "model":
            raise
        problem = Blocked(str(error))
    except OSError as error:
        problem = Blocked(f"{error.filename or 'a fault of the machine'}: {error.strerror or error}")
    fails = problem.verdict == "blocked"
    result = replace(result, verdict=problem.verdict, fails=fails, reason=str(problem), stage=problem.stage)
    return with_log(result, problem.log) if problem.log else result


def confirm_cell(cell: Cell, first: Result, *, timed: bool = False) -> Result:
    """Runs an observed cell again in a fresh process."""
    again = run_cell(cell, fresh=True, timed=timed)
    if first.outcome is None or again.outcome is None or again.verdict == "flaky":
        return again
    if same_outcome(first.outcome, again.outcome):
        return replace(again, confirmed=True)
    return as_flaky(first, str(again.outcome), 1, 2)
