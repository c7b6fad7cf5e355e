"""What keeps a build that succeeds from being offered."""

from msgspec.structs import replace

from support.jobs import SM86, cpu_job, onnx_model
from support.rewrites import OR_CONSTANT, draft_of, write
from trtrepro.core.job import Job
from trtrepro.core.observation import Deviation, Observation
from trtrepro.models.onnx_file import model_from_file
from trtrepro.runner.observe import observe
from trtrepro.workflows.workaround.attempts import Examiner
from trtrepro.workflows.workaround.chains import Chain
from trtrepro.workflows.workaround.goal import Goal


def examiner_for(folder, toolchain, **seen):
    model = model_from_file(write(folder, OR_CONSTANT, 17))
    job = Job(model=model, toolchain=toolchain, target=SM86, driver="python", folder=folder)
    return Examiner(Goal(job, replace(observe(job), **seen), folder, lambda *_: []))


def examined(examiner, draft, toolchain):
    attempt = examiner.attempt(Chain(draft), (SM86,))
    attempt.job = replace(attempt.job, toolchain=toolchain)
    if examiner.build(attempt):
        examiner.verify(attempt)
    return attempt.seen.status, attempt.result


def test_a_rewrite_that_builds_but_computes_something_else(tmp_path, rtx):
    wrong = draft_of("(bool[1,3,1,1] x) => (float[1,3,1,1] y) { y = Cast <to = 1> (x) }", 17)
    assert examined(examiner_for(tmp_path, rtx("1.6")), wrong, rtx("1.6")) == ("ok", "differs")


def test_a_flag_that_was_not_honoured_gets_no_credit(tmp_path, rtx):
    examiner = examiner_for(tmp_path, rtx("1.6"))
    assert examined(examiner, examiner.goal.original.but(None, ["--fp16"]), rtx("1.7")) == ("ok", "skipped")


def test_a_build_does_not_answer_a_failure_of_the_run(tmp_path, rtx):
    examiner = examiner_for(tmp_path, rtx("1.6"), stage="compare", status="mismatch")
    assert examined(examiner, examiner.goal.original, rtx("1.7")) == ("ok", "skipped")


def test_a_run_that_leaves_out_the_wrong_output_does_not_answer_it(tmp_path):
    graph = "(float[3] x) => (float[3] y, float[3] z) { y = RandomUniformLike(x)\n z = Relu(x) }"
    job = cpu_job(tmp_path, onnx_model(tmp_path, graph))

    def faults(output):
        wrong = Observation(
            stage="compare", status="mismatch", deviations=(Deviation(output=output, wrong=1, total=3),)
        )
        goal = Goal(job, wrong, tmp_path, lambda *_: [])
        return [each.detail for each in goal.faults(draft_of(graph.replace("Relu", "Abs")), job, [job.target])]

    assert any("y not compared" in each for each in faults("y"))
    assert not any("y not compared" in each for each in faults("z"))
