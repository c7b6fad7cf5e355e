"""False alarms and missed faults in models that choose, such as mixtures of experts and detectors: ties.py CASE...

No engine runs. The model's rounded copy stands in for one, a quarter coarser than a GPU and free to choose.
The planted fault makes every float output 5% too large.
"""

import sys
from collections import Counter

from msgspec.structs import replace

from trtrepro.core.caveats import all_compared
from trtrepro.core.job import Target
from trtrepro.graphs.rounding import settings
from trtrepro.runner.arrays import make_inputs, write_buffers
from trtrepro.runner.inputs import is_float
from trtrepro.runner.outputs import check_outputs
from trtrepro.runner.rounded import RoundedCopy
from trtrepro.runner.trace import Trace
from trtrepro.suite.jobs import job_for
from trtrepro.suite.matrix import plan
from trtrepro.suite.selection import select
from trtrepro.suite.subjects import find_variants
from trtrepro.system.files import scratch_folder
from trtrepro.system.watch import Exit

SEEDS = 8


def answer(job, feed, outputs, folder):
    buffers = {"inputs": write_buffers(feed, folder, "in"), "outputs": write_buffers(outputs, folder, "out")}
    trace = check_outputs(job, Trace(exit=Exit(returncode=0, log=""), stage="run", status="ok", **buffers))
    if trace.status != "ok":
        return "wrong"
    return "not compared" if not all_compared(trace.caveats) else "right after a tie" if trace.caveats else "right"


def answers(job, folder):
    feed = make_inputs(job, "largest")
    (run,), _ = RoundedCopy(job, folder, "float32", tf32=True).runs([feed | settings(1.25)])
    healthy = {tensor.name: run[tensor.name].astype(tensor.dtype) for tensor in job.model.outputs}
    faulty = {name: each * each.dtype.type(1.05) if is_float(each.dtype) else each for name, each in healthy.items()}
    return f"healthy: {answer(job, feed, healthy, folder)}", f"faulty: {answer(job, feed, faulty, folder)}"


def main():
    total = Counter()
    for case in sys.argv[1:]:
        (cell,) = plan(find_variants(case)[0], select(["rtx-1.7"], ["sm86"], ["python"]))
        job, counts = replace(job_for(cell), target=Target(name="simulated", sm=86, gpus=("none",))), Counter()
        for seed in range(SEEDS):
            with scratch_folder() as folder:
                counts.update(answers(replace(job, run=replace(job.run, seed=seed)), folder))
        print(cell.variant.case, dict(sorted(counts.items())), flush=True)
        total += counts
    print("In all", dict(sorted(total.items())))


if __name__ == "__main__":
    main()
