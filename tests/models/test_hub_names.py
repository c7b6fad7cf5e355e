import json
import subprocess
import tomllib
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import onnx.parser
import onnxruntime
import pytest

from support.models import BINARY, SHA256, resolve
from trtrepro.core.errors import InputError, Unavailable
from trtrepro.core.manifest import Hub
from trtrepro.manifest.project import parse_project
from trtrepro.models.exporter import pinned_python
from trtrepro.models.hub_name import hub_source
from trtrepro.models.resolve import resolve_model
from trtrepro.suite.subjects import model_variant

COMMIT = "c" * 40
SAVE = """
import numpy, torch, transformers as t
sizes = dict(vocab_size=128, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16)
model = t.BertForSequenceClassification(t.BertConfig(num_labels=3, initializer_range=0.5, **sizes)).eval()
model.save_pretrained("saved")
numpy.save("logits.npy", model(torch.arange(21).reshape(3, 7)).logits.detach())
"""


def publish(server, files, revision="main", **facts):
    files = files if isinstance(files, dict) else dict.fromkeys(files, BINARY)
    info = {"id": "owner/name", "sha": COMMIT, "siblings": [{"rfilename": name} for name in files], **facts}
    server.routes[f"/api/models/owner/name/revision/{revision}"] = (200, json.dumps(info).encode(), {})
    for name, content in files.items():
        headers = {"X-Repo-Commit": COMMIT, "ETag": '"tag"'}
        server.routes[f"/owner/name/resolve/{COMMIT}/{name}"] = (200, content, headers)


@pytest.mark.parametrize(
    ("name", "files", "file", "beside"),
    [
        ("", ["net.onnx", "model.safetensors", "config.json"], "net.onnx", ()),
        ("", ["onnx/model_q4.onnx", "onnx/model_q4.onnx_data", "onnx/model.onnx"], "onnx/model.onnx", ()),
        (
            ":b.onnx",
            ["model.onnx", "b.onnx", "b.onnx_data", "b.onnx_data_1"],
            "b.onnx",
            ("b.onnx_data", "b.onnx_data_1"),
        ),
        (
            "",
            ["config.json", "code.py", "model.safetensors", "pytorch_model.bin"],
            None,
            ("config.json", "model.safetensors"),
        ),
    ],
)
def test_a_name_becomes_the_files_of_one_commit(server, name, files, file, beside):
    publish(server, files, "v2", config={"model_type": "bert"})
    pinned = Hub(repo="owner/name", revision=COMMIT, file=file, files=beside)
    assert hub_source(f"hf:owner/name@v2{name}").hub == pinned
    server.routes.clear()
    assert hub_source(f"hf:owner/name@v2{name}").hub == pinned


@pytest.mark.parametrize(
    ("name", "files", "error", "message"),
    [
        (
            "hf:owner/name",
            ["a.onnx", "b.onnx"],
            InputError,
            "name one:\n  hf:owner/name:a.onnx\n  hf:owner/name:b.onnx",
        ),
        ("hf:owner/name:encodr.onnx", ["encoder.onnx"], InputError, "did you mean `encoder.onnx`"),
        ("hf:owner/name", ["model.gguf"], Unavailable, "export it with its own tools"),
        ("hf:owner/other", [], Unavailable, "not found; check the name$"),
        ("hf:owner/name@nope", [], Unavailable, "not found; check the name and the revision$"),
        ("https://huggingface.co/owner/name", [], InputError, "write hf:owner/name$"),
        ("https://hf.co/owner/name/blob/v2/a/b.onnx?download=true", [], InputError, "write hf:owner/name@v2:a/b.onnx$"),
        ("https://example.com/m.onnx", [], InputError, "download it, and name the file"),
        ("hf:owner/name/tree/main", [], InputError, "write hf:OWNER/NAME"),
        ("hf:", [], InputError, "write hf:OWNER/NAME"),
    ],
)
def test_a_name_that_gives_no_one_model_says_what_to_do(server, name, files, error, message):
    publish(server, files)
    with pytest.raises(error, match=message):
        model_variant(Path(name))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((404, b"", {"X-Error-Code": "RevisionNotFound"}), "has no branch, tag or commit 'v2'"),
        ((404, b"", {"X-Error-Code": "RepoNotFound"}), "check the name$"),
        ((200, b'{"id": "owner/name"}', {}), "names no commit"),
    ],
)
def test_no_more_is_claimed_than_the_hub_says(server, answer, message):
    server.routes["/api/models/owner/name/revision/v2"] = answer
    with pytest.raises(Unavailable, match=message):
        hub_source("hf:owner/name@v2")


@pytest.mark.parametrize("command", [["check"], ["gate", "--from", "rtx-1.7", "--to", "rtx-1.7"], ["try", "mine"]])
def test_an_ambiguous_name_in_a_project_lists_every_part_before_its_copies(server, cli, tmp_path, command):
    parts = ("encoder_model", "decoder_model", "decoder_model_merged", "decoder_with_past_model")
    kinds = ("", "_q4", "_fp16", "_int8", "_bnb4", "_uint8", "_q4f16", "_quantized")
    publish(server, [f"onnx/{part}{kind}.onnx" for part in parts for kind in kinds])
    (tmp_path / "trtrepro.toml").write_text('format = 1\n[models.mine]\nhub = "owner/name"')
    done = cli(*command)
    first, *names = done.stderr.splitlines()
    assert (done.returncode, first.partition("models.")[2]) == (2, "mine: hf:owner/name has 32 ONNX files; name one:")
    assert set(names[:4]) == {f"  hf:owner/name:onnx/{part}.onnx" for part in parts}


def test_a_web_address_gets_its_hub_name_wherever_a_model_is_taken(server, cli, tmp_path):
    address, project = "https://huggingface.co/owner/name", tmp_path / "trtrepro.toml"
    runs = [cli("init", address), cli("reduce", address, "-o", "small.onnx")]
    project.write_text('format = 1\n[models.mine]\nfile = "m.onnx"')
    runs.append(cli("check", address))
    project.write_text(f'format = 1\n[models.mine]\nfile = "{address}"')
    runs.append(cli("check"))
    assert [(done.returncode, done.stderr.split()[-1]) for done in runs] == [(2, "hf:owner/name")] * 4


def test_a_gated_repository_says_what_to_do(server):
    publish(server, ["model.onnx"])
    server.routes[f"/owner/name/resolve/{COMMIT}/model.onnx"] = (401, b"", {"X-Error-Code": "GatedRepo"})
    with pytest.raises(Unavailable, match="accept its terms and set HF_TOKEN"):
        model_variant(Path("hf:owner/name"))


def test_a_file_that_is_called_like_a_name_is_that_file(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("hf:m.onnx").write_bytes(BINARY)
    assert model_variant(Path("hf:m.onnx")).model.hub is None


def test_commands_take_a_name_and_pass_on_its_commit(server, cli, tmp_path):
    publish(server, ["model.onnx"])
    result = json.loads(cli("try", "hf:owner/name", "--driver", "ort-cpu", "--json").stdout)
    assert (result["case"], result["status"], result["model_sha256"]) == ("hf:owner/name", "ok", SHA256)
    assert f"try hf:owner/name@{COMMIT}:model.onnx " in result["rerun"]
    assert "does not fail here" in cli("reduce", "hf:owner/name", "--driver", "ort-cpu", "-o", "small.onnx").stderr
    assert cli("new", "mine", "--model", "hf:owner/name").returncode == 0
    manifest = tomllib.loads((tmp_path / "cases/mine/case.toml").read_text())
    assert manifest["model"] == {"hub": {"repo": "owner/name", "revision": COMMIT, "file": "model.onnx"}}


@pytest.mark.parametrize("name", ["hf:owner/name", "mine"])
def test_every_answer_names_the_commit(server, cli, tmp_path, name):
    publish(server, ["model.onnx"])
    (tmp_path / "trtrepro.toml").write_text('format = 1\n[models.mine]\nhub = "owner/name"')
    hub = f"hf:owner/name@{COMMIT}:model.onnx"
    assert json.loads(cli("check", name, "--json").stdout)["commits"][0]["hub"] == hub
    tried = cli("try", name, "--driver", "ort-cpu")
    assert (tried.stderr.count(f"hf:owner/name is {hub}"), hub in tried.stdout) == (1, True)
    answers = [
        cli("check", name, "-o", "check.html", "-o", "check.md").stdout,
        cli("gate", "--from", "rtx-1.7", "--to", "rtx-1.7", name, "-o", "gate.html", "--results", "r.jsonl").stdout,
    ]
    cli("report", "r.jsonl", "-o", "report.html")
    answers += [(tmp_path / file).read_text() for file in ("check.html", "check.md", "gate.html", "report.html")]
    assert [f"{name} is {hub}" in answer for answer in answers] == [True] * 6


def test_the_answers_about_a_failure_name_the_commit_unless_redacted(server, cli, tmp_path):
    text = '<ir_version: 8, opset_import: ["" : 18]> g (int32[4] a, int32[4] b) => (int32[4] y) { y = BitwiseOr(a, b) }'
    publish(server, {"model.onnx": onnx.parser.parse_model(text).SerializeToString()})
    hub, where = f"hf:owner/name@{COMMIT}:model.onnx", ("hf:owner/name", "--toolchain", "rtx-1.7", "--target", "sm86")
    reduced = cli("reduce", *where, "-o", "small.onnx", "--passes-on", "none", "--save-case", "small", "--json")
    assert json.loads(reduced.stdout)["hub"] == hub
    assert f"Reduced from {hub}" in (tmp_path / "cases/small/case.toml").read_text()
    assert f"Model: {hub}" in cli("workaround", *where).stdout
    assert f"hf:owner/name is {hub}" in cli("bisect", "hf:owner/name", "--target", "sm86").stdout
    cli("bundle", *where, "-o", "open.zip")
    cli("bundle", *where, "-o", "redacted.zip", "--redact")
    with ZipFile(tmp_path / "open.zip") as plain, ZipFile(tmp_path / "redacted.zip") as redacted:
        assert f"the model comes from {hub}" in plain.read("issue.md").decode()
        assert [name for name in redacted.namelist() if b"owner/name" in redacted.read(name)] == []


@pytest.mark.parametrize("source", ['hub = "owner/name"', 'file = "hf:owner/name:b.onnx"', 'hub.repo = "owner/name"'])
def test_a_project_takes_a_name(server, tmp_path, source):
    publish(server, ["b.onnx"])
    (variant,) = parse_project(f"format = 1\n[models.mine]\n{source}", tmp_path / "trtrepro.toml").models
    assert resolve_model(variant).sha256 == SHA256


def test_init_writes_the_commit_once(server, cli, tmp_path):
    publish(server, ["model.onnx"])
    assert [cli("init", "hf:owner/name").stdout.startswith("Wrote 1 model") for _ in range(2)] == [True, False]
    models = tomllib.loads((tmp_path / "trtrepro.toml").read_text())["models"]
    assert models == {"name": {"hub": f"hf:owner/name@{COMMIT}:model.onnx"}}


def test_init_names_a_quantized_copy_after_its_repository(server, cli, tmp_path):
    publish(server, ["onnx/model_q4.onnx"])
    cli("init", "hf:owner/name:onnx/model_q4.onnx")
    assert list(tomllib.loads((tmp_path / "trtrepro.toml").read_text())["models"]) == ["name_q4"]


def test_a_repository_with_no_prefix_gets_a_hint(cli):
    assert cli("check", "owner/name").stderr.endswith("write hf:owner/name\n")


@pytest.fixture
def exporter(toolchain_home, monkeypatch):
    """The pinned environment, installed once."""
    with monkeypatch.context() as patch:
        patch.setenv("TRTREPRO_HOME", str(toolchain_home))
        python = pinned_python()
    monkeypatch.setattr("trtrepro.models.pretrained.pinned_python", lambda: python)
    return python


def test_real_weights_are_exported_with_their_head_and_no_code_is_fetched(server, exporter, tmp_path):
    subprocess.run([exporter, "-c", SAVE], cwd=tmp_path, check=True)
    files = {path.name: path.read_bytes() for path in (tmp_path / "saved").iterdir()}
    config = json.loads(files["config.json"]) | {"auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    publish(server, files | {"config.json": json.dumps(config).encode(), "own.py": b"raise SystemExit"}, config=config)
    session = onnxruntime.InferenceSession(resolve(tmp_path, hub={"repo": "owner/name"}).path)
    ids = np.arange(21).reshape(3, 7)
    (logits,) = session.run(["logits"], {"input_ids": ids, "attention_mask": np.ones_like(ids)})
    np.testing.assert_allclose(logits, np.load(tmp_path / "logits.npy"), atol=1e-4)
    assert [path for _, path in server.requests if path.endswith(".py")] == []


def test_a_library_that_the_exporter_lacks_is_named_with_advice_that_works(server, exporter, tmp_path):
    config = {"model_type": "timm_wrapper"}
    publish(server, {"config.json": json.dumps(config).encode(), "model.safetensors": b"unread"}, config=config)
    with pytest.raises(Unavailable, match=r"library (timm|pillow), which the exporter lacks.\nExport it") as raised:
        resolve(tmp_path, hub={"repo": "owner/name"})
    assert "pip install" not in str(raised.value)


@pytest.mark.parametrize(("stated", "found"), [("", "mixtral"), ("model_type = 'olmoe'", "olmoe")])
def test_the_hub_gives_the_architecture_unless_the_project_does(server, tmp_path, stated, found):
    publish(server, ["model.onnx"], config={"model_type": "mixtral"})
    project = parse_project(f"format = 1\n[models.m]\nhub = 'owner/name'\n{stated}", tmp_path / "trtrepro.toml")
    assert resolve_model(project.models[0]).model_type == found
    assert resolve_model(model_variant(Path("hf:owner/name"))).model_type == "mixtral"
