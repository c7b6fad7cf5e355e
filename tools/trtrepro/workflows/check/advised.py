"""The known wrong results that a model's graph matches."""

from trtrepro.core.job import Job
from trtrepro.core.observation import Observation
from trtrepro.suite.advisories import advice_for_job
from trtrepro.suite.matrix import Cell
from trtrepro.workflows.check.answer import AdvisoryFinding, place_of

_REWRITE = "`trtrepro workaround` looks for a rewrite; running the model on a GPU shows whether it is affected"


def advisories_in(cell: Cell, job: Job, seen: Observation) -> tuple[AdvisoryFinding, ...]:
    """A run that was right outranks a pattern, unless the pattern needs inputs that the run may not have had."""
    return tuple(
        AdvisoryFinding(
            **place_of(cell),
            title=advice.says,
            operators=advice.operators,
            nodes=advice.nodes,
            inside=advice.inside,
            known=(advice.known,),
            next_steps=tuple(filter(None, (advice.workaround, _REWRITE * (not advice.needs_inputs)))),
            source=advice.source,
            inherited=advice.inherited,
            evidence=advice.evidence,
            needs_inputs=advice.needs_inputs,
        )
        for advice in advice_for_job(job)
        if advice.needs_inputs or not seen.ran_right
    )
