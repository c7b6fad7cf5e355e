"""No container engine runs here: a script plays one."""

import pytest

from support.toolchains import make_engine, make_interpreter, make_trtexec, versioned
from trtrepro.core.errors import InputError
from trtrepro.toolchains.manage import add, remove
from trtrepro.toolchains.registry import select_toolchains, take_inventory

IMAGE = "example/tensorrt:24.01-py3"


@pytest.fixture(params=["docker", "podman"])
def engine(request, tmp_path, monkeypatch):
    programs = {
        "python3": make_interpreter(tmp_path / "image", tensorrt=versioned("8.0.1.6")),
        "/opt/tensorrt/bin/trtexec": make_trtexec(tmp_path / "image" / "trtexec", "[TensorRT v8001]"),
    }
    monkeypatch.setenv("PATH", str(tmp_path / "engine"))
    return make_engine(tmp_path / "engine" / request.param, programs)


def test_an_image_is_pulled_probed_and_pinned(engine):
    add(IMAGE)
    (toolchain,) = select_toolchains(["trt-8.0"])
    assert (toolchain.id, toolchain.drivers) == ("trt-8.0.1.6", ("python", "trtexec"))
    assert (toolchain.engine, toolchain.image) == (engine.name, "example/tensorrt@sha256:d1")

    engine.with_name("pulled").unlink()
    inventory = take_inventory()
    assert toolchain not in inventory.toolchains
    assert "No such image" in inventory.problems[0].cause
    assert [removed.id for removed in remove(IMAGE)] == ["trt-8.0.1.6"]


def test_an_image_that_cannot_be_pulled(engine):
    with pytest.raises(InputError, match=f"{engine.name} cannot pull .*manifest unknown"):
        add("example/missing:1")


def test_no_engine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="needs docker or podman"):
        add(IMAGE)
