"""Made-up evidence, for testing the record of releases. It says nothing about TensorRT."""

import msgspec

from support.suite import RELU, write_case
from trtrepro.catalogue.corpus.tally import Outcomes
from trtrepro.suite.cases import load_case
from trtrepro.suite.evidence import Record
from trtrepro.suite.jobs import set_up
from trtrepro.suite.observed import update_records

V1, V2, V3 = "rtx-1.8.0.1", "rtx-1.9.0.1", "rtx-1.10.0.1"
BUILT, RIGHT, REFUSED, WRONG = "build:ok", "compare:ok", "build:error:no kernel", "compare:mismatch:outputs differ"
PARTLY = "compare:ok:"
GPU = {"target": "sm90", "gpu_visible": True}


def _outcomes(words):
    for toolchain, word in zip((V1, V2, V3), words, strict=True):
        if word:
            parts = zip(("stage", "status", "signature"), word.split(":"), strict=False)
            yield {"toolchain": toolchain, "partly": word == PARTLY, **dict(parts)}


def observe(folder, *words, variant="default", **more):
    """One `stage:status:signature` for each release, or None where it was not tried."""
    setup = set_up(next(each for each in load_case(folder / "case.toml").variants if each.name == variant))
    usual = {"format": 2, "variant": variant, "target": "sm86", "driver": "python", "model": setup.model.identity}
    usual["settings"] = setup.digest(can_run="gpu_visible" in more)
    update_records(folder, [Record(**usual | outcome | more) for outcome in _outcomes(words)])


def case(root, name, *words, model=RELU, top="", extra="", **more):
    folder = write_case(root / "cases", name, model, extra)
    (folder / "case.toml").write_text(f"{top}\n{(folder / 'case.toml').read_text()}")
    observe(folder, *words, **more)
    return folder


def tally(root, architectures, *words, **more):
    usual = {"dtype": "float32", "opset": 18, "packages": "torch 2", "target": "sm86", "driver": "python"}
    (folder := root / "records" / "transformers").mkdir(parents=True, exist_ok=True)
    for outcome in _outcomes(words):
        with (folder / f"{outcome['toolchain']}.jsonl").open("ab") as file:
            file.write(msgspec.json.encode(Outcomes(architectures=architectures, **usual | outcome | more)) + b"\n")
