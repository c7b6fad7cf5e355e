import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.toolchains import make_interpreter, make_program, make_trtexec, put_module, versioned
from trtrepro.core.errors import InputError
from trtrepro.toolchains import questions
from trtrepro.toolchains.added import read_entries
from trtrepro.toolchains.manage import add, remove
from trtrepro.toolchains.registry import all_toolchains, select_toolchains, take_inventory

SAMPLE = Path(__file__).parent.parent / "formats" / "toolchains-1.json"


def ids(*prefixes):
    return [toolchain.id for toolchain in select_toolchains(prefixes)]


def problems():
    return "\n".join(problem.cause for problem in take_inventory().problems)


def test_a_real_release_is_registered_under_the_version_its_library_gives(cli, rtx):
    python = rtx("1.6").python
    assert "rtx-1.6.1.120 added" in cli("toolchains", "add", python).stdout
    assert "already here" in cli("toolchains", "add", python).stdout
    (listed,) = [one for one in json.loads(cli("toolchains", "--json").stdout) if one["id"] == "rtx-1.6.1.120"]
    assert (listed["product"], listed["version"], listed["python"]) == ("rtx", "1.6.1.120", python)
    assert (listed["drivers"], listed["origin"]) == (["python"], "registered")


def test_found_and_added_counts_once():
    before = ids()
    add(sys.executable)
    assert ids() == before


def test_a_warm_listing_starts_no_process(monkeypatch):
    before = all_toolchains()
    monkeypatch.setattr(questions, "run_process", None)
    assert all_toolchains() == before


def test_listing_imports_no_compiler():
    code = "import sys; from trtrepro.toolchains.registry import *; all_toolchains(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"tensorrt", "tensorrt_rtx", "onnxruntime", "torch"} & set(loaded)


def test_prefixes_are_whole_components_in_any_case(tmp_path):
    for version in ("10.1.0", "10.13.2.6"):
        add(str(make_interpreter(tmp_path / f"my énv {version}", tensorrt=versioned(version))))
    assert ids("TRT-10.1") == ids("trt-10.1.0.27") == ["trt-10.1.0"]
    assert ids("trt-10", "trt-10.13") == ["trt-10.1.0", "trt-10.13.2.6"]
    with pytest.raises(InputError, match=r"trtrepro toolchains add trt-10\.2"):
        ids("trt-10.1", "trt-10.2")


def test_one_interpreter_holds_several_products_and_loses_them_singly(tmp_path):
    python = make_interpreter(tmp_path / "env", tensorrt=versioned("8.4.3.1"), torch=versioned("1.12.1+cu113"))
    put_module(tmp_path / "env", "torch_tensorrt", "import torch, tensorrt\n" + versioned("1.2.0a0+1234"))
    assert [one.id for one in add(str(tmp_path / "env")).toolchains] == [
        "torch-1.12.1",
        "torchtrt-1.2.0",
        "trt-8.4.3.1",
    ]
    assert select_toolchains(["torchtrt-1.2"])[0].details["tensorrt"] == "8.4.3.1"
    remove("torch-1.12")
    assert "torch-1.12.1" not in ids()
    assert [one.id for one in remove(str(python))] == ["torchtrt-1.2.0", "trt-8.4.3.1"]
    assert python.exists()
    assert read_entries() == []


def test_the_rtx_provider_package_counts_as_a_provider(tmp_path):
    ort = versioned("1.24.1", ["CPUExecutionProvider"])
    python = make_interpreter(tmp_path / "env", onnxruntime=ort, onnxruntime_ep_nv_tensorrt_rtx="")
    assert "NvTensorRTRTXExecutionProvider" in add(str(python)).toolchains[0].providers


def test_an_upgrade_in_place_and_a_deletion_are_noticed(tmp_path):
    add(str(make_interpreter(tmp_path / "env", tensorrt=versioned("9.1.0"))))
    put_module(tmp_path / "env", "tensorrt", versioned("9.3.0.post12.dev1"))
    assert ids("trt-9") == ["trt-9.3.0"]
    shutil.rmtree(tmp_path / "env")
    assert "trt-9.3.0" not in ids()
    assert "toolchains remove trt-9.1.0" in problems()
    remove("trt-9.1.0")
    assert not problems()


@pytest.mark.parametrize(
    ("source", "cause"),
    [("raise ImportError('libcudnn.so.8: not found')", "libcudnn.so.8"), ("import os; os.abort()", "SIGABRT")],
)
def test_a_package_that_does_not_import_is_reported(cli, tmp_path, source, cause):
    add(str(make_interpreter(tmp_path / "env", tensorrt=source, tensorrt_rtx=versioned("1.0.0.21"))))
    put_module(tmp_path / "env", "tensorrt_rtx", source)
    listing = cli("toolchains", "--json")
    assert "rtx-1.0.0.21" not in listing.stdout
    assert cause in listing.stderr
    assert cause in json.loads(cli("doctor", "--json").stdout)["problems"][0]["why"]


def test_pythonpath_counts_for_this_environment_only(tmp_path, monkeypatch):
    (tmp_path / "tensorrt.py").write_text(versioned("7.2.3.4"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert select_toolchains(["trt-7.2"])[0].environment == {"PYTHONPATH": str(tmp_path)}
    with pytest.raises(InputError, match="holds none of"):
        add(str(make_interpreter(tmp_path / "env")))


def test_bindings_and_trtexec_of_one_release_are_one_toolchain(tmp_path, monkeypatch):
    add(str(make_interpreter(tmp_path / "env", tensorrt=versioned("8.5.3.1"))))
    monkeypatch.setenv("PATH", str(make_trtexec(tmp_path / "bin" / "trtexec", "[TensorRT v8503]").parent))
    (toolchain,) = select_toolchains(["trt-8.5"])
    assert (toolchain.id, toolchain.drivers) == ("trt-8.5.3.1", ("python", "trtexec"))


@pytest.mark.parametrize(
    ("what", "message"),
    [
        ("rxt-1.6", "the products are trt"),
        ("rtx-latest", "not a toolchain such as rtx-1.6"),
        ("rtx:1.6", "not a toolchain"),
        ("", "not a toolchain"),
        ("venv/bin/python", "no such file"),
        ("notes.txt", "not executable"),
        ("TensorRT-8.6.1.6.tar.gz", "unpack"),
        ("other-program", "does not run as Python"),
        (".", "no bin/python"),
    ],
)
def test_bad_arguments_change_nothing(tmp_path, monkeypatch, what, message):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").touch()
    Path("TensorRT-8.6.1.6.tar.gz").touch()
    make_program(tmp_path / "other-program", "")
    with pytest.raises(InputError, match=message):
        add(what)
    assert read_entries() == []


def test_a_found_toolchain_cannot_be_removed():
    with pytest.raises(InputError, match="found, not added"):
        remove("ort")


def test_the_frozen_sample_opens(home):
    shutil.copy(SAMPLE, home / "toolchains.json")
    assert [(entry.kind, entry.toolchains[0].id) for entry in read_entries()] == [
        ("installed", "rtx-1.6.1.120"),
        ("python", "trt-8.5.3.1"),
        ("tool", "trt-8.6.1"),
        ("image", "trt-8.0.1.6"),
    ]


@pytest.mark.parametrize(("text", "message"), [('{"format": 2}', "upgrade trtrepro"), ('{"format": 1, "ent', "delete")])
def test_a_newer_or_damaged_registry_is_refused_and_kept(cli, home, text, message):
    (home / "toolchains.json").write_text(text)
    done = cli("toolchains", "add", sys.executable)
    assert done.returncode == 2
    assert message in done.stderr
    assert (home / "toolchains.json").read_text() == text


def test_a_damaged_probe_cache_is_made_again(home):
    before = ids()
    for path in (home / "probes").glob("*.json"):
        path.write_bytes(path.read_bytes()[:20])
    assert ids() == before
