import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.models import BINARY, SHA256, entries, resolve, write_case
from trtrepro.core.errors import Blocked, InputError, Unavailable
from trtrepro.models import onnx_file
from trtrepro.models.resolve import recipe_identity, resolve_model
from trtrepro.suite.cases import load_case

THIRD = {"module": "colorsys", "old": "ONE_THIRD = 1.0/3.0", "new": "ONE_THIRD = 7"}
RESOLVE = """import pathlib, sys
from trtrepro.models.resolve import resolve_model
from trtrepro.suite.cases import load_case
print(resolve_model(load_case(pathlib.Path(sys.argv[1])).variants[0]).sha256)"""


class Recipe:
    """Runs `body`, writes a small model, and counts its runs."""

    def __init__(self, folder):
        self.folder, self.tally = folder / "cas é", folder / "tally"
        self.folder.mkdir()
        self.tally.touch()
        self.write()

    def write(self, body="pass", newline="\n"):
        text = f"""import os, pathlib, time
def export(path, args):
    with open(args["tally"], "a") as file:
        file.write("x")
    pathlib.Path(path).write_bytes({BINARY!r})
    {body}
"""
        (self.folder / "export.py").write_text(text, newline=newline)

    def source(self, args=(), **recipe):
        return {"recipe": {"script": "export.py", **recipe}, "args": {"tally": str(self.tally), **dict(args)}}

    def resolve(self, **changes):
        return resolve(self.folder, **self.source(**changes))

    def start(self, manifest):
        return subprocess.Popen([sys.executable, "-c", RESOLVE, manifest], stdout=subprocess.PIPE, text=True)

    @property
    def runs(self):
        return len(self.tally.read_text())


@pytest.fixture
def recipe(tmp_path):
    return Recipe(tmp_path)


def test_an_export_is_made_once_and_later_not_even_parsed(recipe, monkeypatch):
    recipe.write('open("litter", "w").close(); open(path + ".tmp", "w").close()')
    first = recipe.resolve()
    monkeypatch.delattr(onnx_file, "_decode")
    assert resolve(recipe.folder, **recipe.source(), fingerprint={"nodes": ["add"], "tensors": ["w"]}) == first
    assert (recipe.runs, first.sha256) == (1, SHA256)
    assert first.identity == recipe_identity(load_case(recipe.folder / "case.toml").variants[0]) != SHA256
    assert sorted(os.listdir(recipe.folder)) == ["case.toml", "export.py"]
    assert os.listdir(first.path.parent) == ["model.onnx"]


def test_identity_follows_the_recipe_but_not_its_line_ends(recipe):
    plain = recipe.resolve().identity
    recipe.write(newline="\r\n")
    assert recipe.resolve().identity == plain
    with_arguments = {recipe.resolve(args={"n": n}).identity for n in (float("inf"), float("nan"))}
    recipe.write("import colorsys")
    assert len({plain, *with_arguments, recipe.resolve().identity, recipe.resolve(patches=[THIRD]).identity}) == 5
    assert recipe.runs == 5


def test_the_fingerprint_of_a_stored_export_is_checked(recipe):
    recipe.resolve()
    with pytest.raises(InputError, match="no tensor '945'"):
        resolve(recipe.folder, **recipe.source(), fingerprint={"tensors": ["945"]})


def test_a_patch_is_seen_by_code_and_inspect_and_only_in_its_own_export(recipe):
    recipe.write(
        "import colorsys, inspect; "
        'assert (colorsys.ONE_THIRD == 7) == ("ONE_THIRD = 7" in inspect.getsource(colorsys)) == args["patched"]'
    )
    recipe.resolve(patches=[THIRD], args={"patched": True})
    recipe.resolve(args={"patched": False})
    assert recipe.runs == 2


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ({"old": "absent text"}, "occurs 0 times"),
        ({"old": "def "}, r"occurs \d+ times"),
        ({"module": "colourssys"}, "did not import that module"),
    ],
)
def test_a_patch_that_does_not_apply_cannot_be_swallowed(recipe, home, patch, message):
    recipe.write("try: import colorsys\n    except BaseException: pass")
    with pytest.raises(Blocked, match=message):
        recipe.resolve(patches=[THIRD | patch])
    assert entries(home) == []


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('print("loading"); raise ValueError("no such layer")', "(?s)code 1.*loading.*ValueError: no such layer"),
        ("os.abort()", "died of SIGABRT"),
        ("os.remove(path)", "wrote no usable model"),
        ("os.truncate(path, 30)", "cut short"),
        ("import onnx", "No module named 'onnx'"),
        ("import neighbour", "No module named 'neighbour'"),
    ],
)
def test_a_failed_export_is_blocked_with_its_log(recipe, home, body, message):
    (recipe.folder / "neighbour.py").touch()
    recipe.write(body)
    with pytest.raises(Blocked, match=message) as raised:
        recipe.resolve()
    assert Path(str(raised.value).rpartition("log is in ")[2]).read_text() == raised.value.log
    assert entries(home) == []


def test_a_failure_is_not_repeated_for_each_cell(recipe):
    recipe.write("raise ValueError")
    variant = load_case(write_case(recipe.folder, **recipe.source())).variants[0]
    for _ in range(2):
        with pytest.raises(Blocked):
            resolve_model(variant)
    assert recipe.runs == 1


def test_pins_that_cannot_be_installed_make_the_model_unavailable(recipe, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    with pytest.raises(Unavailable, match="could not install"):
        recipe.resolve(requirements=["six==0.0.0"])


def test_processes_that_share_a_home_export_once(recipe):
    recipe.write("time.sleep(1)")
    manifest = write_case(recipe.folder, **recipe.source())
    processes = [recipe.start(manifest) for _ in range(4)]
    assert [process.communicate()[0].strip() for process in processes] == [SHA256] * 4
    assert recipe.runs == 1


def test_a_killed_export_is_not_trusted_though_its_file_is_whole(recipe, home):
    recipe.write('time.sleep(600 if os.path.getsize(args["tally"]) == 1 else 0)')
    with recipe.start(write_case(recipe.folder, **recipe.source())) as process:
        while process.poll() is None and not list(home.glob("models/*/files/model.onnx")):
            time.sleep(0.05)
        process.kill()
    assert recipe.resolve().sha256 == SHA256
    assert recipe.runs == 2
