import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trtrepro.core.errors import InputError
from trtrepro.core.flags import interpret_flags, normalise_flags, with_profiles

CLEAN = ("--optShapes=x:4x8", "--fp16")


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN,
        "--optShapes=x:4x8 --fp16",
        ["--optShapes=x:4x8 --fp16"],
        ["--optShapes", "x:4x8", " --FP16 "],
        "$ bin/trtexec --onnx=m.onnx \\\r\n  --optShapes=x:4x8 \\\n --fp16 --saveEngine=m.plan 2>&1 | tee log",
        'C:\\TensorRT\\bin\\trtexec.exe --onnx="C:\\My Models\\m.onnx" ^\n --optshapes=x:4x8 --fp16',
        "&&&& FAILED TensorRT.trtexec [TensorRT v8601] # trtexec --onnx m.onnx --optShapes=x:4x8 --fp16",
        "\u2013optShapes=\u201cx:4\u00d78\u201d\u00a0\u2014fp16",
    ],
)
def test_flags_as_people_type_them(typed):
    assert normalise_flags(typed) == CLEAN


@pytest.mark.parametrize("typed", ["--shapes=input:0:1x3", "--shapes='input:0':1x3", "--shapes=input:0:1X3 --fp16"])
def test_a_name_may_hold_colons(typed):
    assert interpret_flags(normalise_flags(typed)).profiles == ({"input:0": ((1, 3), (1, 3), (1, 3))},)


def test_shapes_belong_to_the_profile_before_them():
    flags = normalise_flags("--profile=0 --minShapes=x:1 --maxShapes=x:4 --profile=1 --optShapes=x:8, y:2")
    assert interpret_flags(flags).profiles == ({"x": ((1,), (4,), (4,))}, {"x": ((8,),) * 3, "y": ((2,),) * 3})


@pytest.mark.parametrize("flag", ["--workspace=4096", "--memPoolSize=workspace:4096MiB", "--memPoolSize=workspace:4G"])
def test_workspace_units(flag):
    assert interpret_flags((flag,)).workspace_bytes == 2**32


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("fp16", "not a flag"),
        ("--fp16=0", "takes no value"),
        ("--optShapes", "needs a value"),
        ("--optShapes=x:1,3", "not a shape"),
        ("--minShapes=x:4 --optShapes=x:2", "not ordered"),
        ("--minShapes=x:1 --optShapes=x:2x2", "differ in rank"),
        ("--optShapes=x:1 --optShapes=y:1", "given twice"),
        ("--profile=1 --optShapes=x:1", "start at 0"),
        ("--builderOptimizationLevel=9", "from 0 to 5"),
        ("--workspace=lots", "not a size"),
        ("--fp16 --optShapes='x:1", "quote is not closed"),
    ],
)
def test_bad_flags_name_the_cause(typed, cause):
    with pytest.raises(InputError, match=cause):
        normalise_flags(typed)


PIECES = [
    "--optShapes",
    "--minShapes=",
    "--profile=",
    "--workspace=",
    "--x",
    "=",
    " ",
    "x",
    ":",
    "1",
    ",",
    "'",
    '"',
    "\\\n",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2)).map("".join))
def test_any_text_gives_flags_or_an_input_error(text):
    with contextlib.suppress(InputError):
        assert all(flag.startswith("--") for flag in normalise_flags(text))


bounds = st.lists(st.lists(st.integers(0, 9), min_size=3, max_size=3).map(sorted), min_size=1, max_size=4)
profile = st.dictionaries(st.text("ab:/.0", min_size=1), bounds.map(lambda d: tuple(zip(*d, strict=True))), min_size=1)


@given(st.lists(profile, max_size=3))
def test_profiles_survive_being_written_as_flags(profiles):
    assert interpret_flags(normalise_flags(with_profiles(["--fp16"], profiles))).profiles == tuple(profiles)
