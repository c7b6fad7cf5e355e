"""Our end of `child/hf_corpus.py`: one tiny architecture in one form, or the reason why there is none."""

import os
import shutil
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from trtrepro.core.errors import Blocked, InputError
from trtrepro.core.flags import Dims
from trtrepro.core.manifest import Limits
from trtrepro.models.exporter import exporter_environment, pinned_python
from trtrepro.models.recipe import fault_of
from trtrepro.system.files import scratch_folder
from trtrepro.system.process import CHILD_FOLDER, can_fork, run_process
from trtrepro.system.servers import run_forked
from trtrepro.system.watch import Exit

Stage = Literal["model", "export", "refused", "unfaithful"]
WHY_NO_CASE: dict[str, str] = {
    "model": "no tiny model runs in PyTorch",
    "export": "the export fails",
    "refused": "the checker or ONNX Runtime refuses the export",
    "unfaithful": "the export differs from PyTorch",
}
Exporter = Literal["torchscript", "torch-export"]

# The opsets that each of PyTorch's exporters writes. The first takes a tenth of the time, so it is tried first.
OPSETS: dict[Exporter, range] = {"torchscript": range(21), "torch-export": range(18, 100)}
_LIMITS = Limits(seconds=60, memory_mb=4096)
_LIMITS_WITH_IMPORTS = Limits(seconds=180, memory_mb=4096)
_KEPT_LOG = 4000
NEEDS = "torch, transformers (5.17 or later), onnx, onnxscript and onnxruntime"


class Form(Struct, frozen=True):
    architecture: str
    dtype: str
    opset: int

    @property
    def name(self) -> str:
        return f"{self.architecture}-{self.dtype}-opset{self.opset}"


class Survey(Struct, frozen=True):
    architectures: list[str]
    versions: dict[str, str]


class InputFacts(Struct, frozen=True):
    shapes: tuple[Dims, Dims, Dims]
    range: tuple[int | float, int | float]


class Exported(Struct, frozen=True, tag=True):
    exporter: Exporter
    model_class: str
    shrunk: str
    inputs: dict[str, InputFacts]
    fixed: list[str]  # dimensions that the exporter baked in
    left_out: list[str]  # what the architecture can also be given, such as pixel_values


class Failed(Struct, frozen=True, tag=True):
    stage: Stage
    cause: str
    log: str = ""


class Exporters:
    """`python` is an interpreter that already has the packages. Without one, the pinned environment is used."""

    def __init__(self, python: str | None) -> None:
        self._given = python
        if python and not shutil.which(python):
            raise InputError(f"--python {python}: no such program")
        # Not resolved, since a virtual environment's interpreter is a link.
        program = os.path.abspath((python and shutil.which(python)) or pinned_python())
        self._argv = [program, "-u", str(CHILD_FOLDER / "hf_corpus.py")]
        self._env = exporter_environment(own_packages=python is not None)
        if python and (ended := self._run("raise SystemExit(42)")).returncode != 42:
            said = ended.log.strip().partition("\n")[0][:200]
            raise InputError(f"--python {python}: this does not run as a Python interpreter{f' ({said})' * bool(said)}")

    def _run(self, code: str) -> Exit:
        with scratch_folder() as folder:
            return run_process([self._argv[0], "-c", code], cwd=folder, env=self._env, limits=_LIMITS)

    def has(self, module: str) -> bool:
        return self._run(f"import importlib.util as u; raise SystemExit(not u.find_spec({module!r}))").returncode == 0

    def _ask(self, request: dict[str, object], folder: Path) -> Exit:
        if can_fork():
            return run_forked(self._argv, self._env, request | {"cwd": str(folder)}, _LIMITS)
        (folder / "request.json").write_bytes(msgspec.json.encode(request))
        return run_process([*self._argv, "once"], cwd=folder, env=self._env, limits=_LIMITS_WITH_IMPORTS)

    def survey(self) -> Survey:
        with scratch_folder() as folder:
            try:
                ended = self._ask({}, folder)
                if not fault_of(ended):
                    return msgspec.json.decode((folder / "answer.json").read_bytes(), type=Survey)
                log = ended.log
            except Blocked as error:
                log = error.log or ("it stopped, with no message, while importing" if self._given else str(error))
        cause = log.strip().rpartition("\n")[2]
        if self._given:
            raise InputError(f"--python {self._given}: {cause}; it needs {NEEDS}")
        raise Blocked(f"the exporter does not start: {cause}", log=log)

    def export(self, form: Form, exporter: Exporter) -> tuple[Exported | Failed, bytes]:
        """Raises Blocked if the machine stopped the export, since that is worth another try."""
        with scratch_folder() as folder:
            ended = self._ask(msgspec.structs.asdict(form) | {"exporter": exporter}, folder)
            if ended.stopped == "starved" or (ended.signal == "SIGKILL" and not ended.stopped):
                raise Blocked(f"the export of {form.name} was killed or got no CPU; run again, with a lower --jobs")
            if "No space left on device" in ended.log:
                raise Blocked(f"the export of {form.name} filled {folder.parent}; free some space and run again")
            if fault := fault_of(ended):
                return Failed("export", f"the exporter {fault}", ended.log[-_KEPT_LOG:]), b""
            answer: Exported | Failed
            answer = msgspec.json.decode((folder / "answer.json").read_bytes(), type=Exported | Failed)
            if isinstance(answer, Failed):
                return msgspec.structs.replace(answer, log=ended.log[-_KEPT_LOG:]), b""
            return answer, (folder / "model.onnx").read_bytes()
