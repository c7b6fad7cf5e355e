"""trtexec's flags through the Python API. What classic TensorRT is told is read from a fake, which says what is set."""

import pytest
from msgspec.structs import replace

from support.jobs import PRETEND_GPU, SM86, fake_module, identity, onnx_model
from trtrepro.core.caveats import NotHonoured
from trtrepro.core.errors import InputError, Unsupported
from trtrepro.core.job import Job
from trtrepro.runner.observe import observe

LAYERS = {"/a/Conv": "FLOAT", "/a/norm/Pow": "FLOAT", "/b/norm/Pow": "FLOAT", "/shape/Slice": "INT32"}
OBEY = "--fp16 --precisionConstraints=obey"
CACHE = "TRT-8601-{}\nx: 3f800000\n"


@pytest.fixture
def classic(tmp_path):
    def build(flags, version="10.3.0", sm=75, **plan):
        toolchain = fake_module(tmp_path, "trt", "tensorrt", version=version, layers=LAYERS, **plan)
        job = Job(
            model=identity(tmp_path, size=3), toolchain=toolchain, target=PRETEND_GPU, driver="python", folder=tmp_path
        )
        return observe(replace(job, flags=tuple(flags.split()), target=replace(PRETEND_GPU, sm=sm)))

    return lambda flags, **fields: build(flags, shape=[3], **fields)


@pytest.fixture
def on_rtx(rtx, tmp_path):
    def build(flags, version="1.7", model=None):
        model = model or identity(tmp_path, size=3)
        job = Job(model=model, toolchain=rtx(version), target=SM86, driver="python", folder=tmp_path)
        return observe(replace(job, flags=tuple(flags.split())))

    return build


def told(seen, word):
    return [line.removeprefix("fake: ") for line in seen.log.splitlines() if f" {word} " in line]


def ignored(seen):
    return {each.name: each.limit for each in seen.caveats if isinstance(each, NotHonoured)}


@pytest.mark.parametrize(
    ("pins", "expected"),
    [
        ("/a/Conv:fp32", ["/a/Conv precision FLOAT"]),
        ("*/norm/Pow:fp32", ["/a/norm/Pow precision FLOAT", "/b/norm/Pow precision FLOAT"]),
        (
            "*:fp16,/b/norm/Pow:fp32",
            ["/a/Conv precision HALF", "/a/norm/Pow precision HALF", "/b/norm/Pow precision FLOAT"],
        ),
    ],
)
def test_layers_are_pinned_by_name_and_a_wildcard_passes_over_integers(classic, pins, expected):
    seen = classic(f"{OBEY} --layerPrecisions={pins}")
    assert (str(seen), ignored(seen), told(seen, "precision")) == ("ok (run and compared)", {}, expected)
    assert "flag OBEY_PRECISION_CONSTRAINTS" in seen.log


def test_output_types_are_pinned(classic):
    assert told(classic(f"{OBEY} --layerOutputTypes=/a/Conv:fp32"), "output") == ["/a/Conv output FLOAT"]


@pytest.mark.parametrize(
    ("flags", "version", "why"),
    [
        (f"{OBEY} --layerPrecisions=/a/Konv:fp32", "10.3.0", "no layer is called /a/Konv"),
        ("--fp16 --layerPrecisions=/a/Conv:fp32", "10.3.0", "no effect without --precisionConstraints"),
        ("--layerPrecisions=/a/Conv:fp32", "11.1.0", "strongly typed"),
        ("--runtimePlatform=WindowsAMD64", "8.6.1", "this version lacks"),
    ],
)
def test_a_flag_that_does_nothing_is_named(classic, flags, version, why):
    seen = classic(flags, version=version)
    assert list(ignored(seen).values()) == ["product"]
    assert why in seen.notes[0]


@pytest.mark.parametrize(("header", "kind"), [("EntropyCalibration2", "Entropy"), ("MinMaxCalibration", "MinMax")])
def test_a_calibration_cache_is_read_by_a_calibrator_of_its_kind(classic, tmp_path, header, kind):
    (tmp_path / "scales.cache").write_text(CACHE.format(header))
    seen = classic("--int8 --calib=scales.cache")
    assert told(seen, "calibrator") == [f"calibrator {kind} b'TRT-8601'"]
    assert (str(seen), told(seen, "range")) == ("ok (run and compared)", [])


def test_an_int8_input_gets_its_range_from_the_cache(classic, tmp_path):
    (tmp_path / "scales.cache").write_text(CACHE.format("EntropyCalibration2"))
    seen = classic("--int8 --calib=scales.cache --inputIOFormats=int8:chw")
    assert (str(seen), told(seen, "range")) == ("ok (built, not run)", ["x range 127"])
    with pytest.raises(Unsupported, match="no scale for y"):
        classic("--int8 --calib=scales.cache --outputIOFormats=int8:chw")


def test_int8_without_a_cache_has_made_up_scales_and_is_not_compared(classic):
    seen = classic("--int8")
    assert (str(seen), bool(told(seen, "range"))) == ("ok (run, not compared)", True)


@pytest.mark.parametrize(("text", "words"), [(None, "cannot be read"), ("<html>", "is not the cache of")])
def test_a_bad_cache_is_no_build_error(classic, tmp_path, text, words):
    if text:
        (tmp_path / "scales.cache").write_text(text)
    with pytest.raises(Unsupported, match=words):
        classic("--int8 --calib=scales.cache")


def test_a_layout_is_built_but_not_fed(classic):
    seen = classic("--fp16 --inputIOFormats=fp16:chw2+hwc8")
    assert (told(seen, "dtype"), told(seen, "allowed_formats")) == (["x dtype HALF"], ["x allowed_formats 6"])
    assert str(seen) == "ok (built, not run)"


@pytest.mark.parametrize(("sm", "flags"), [(75, ["FP16", "INT8"]), (80, ["FP16", "BF16", "INT8"])])
def test_best_has_bfloat16_only_where_the_gpu_does(classic, sm, flags):
    assert told(classic("--best --skipInference", sm=sm), "flag") == [f"flag {name}" for name in flags]


def test_words_in_camel_case_name_members(classic):
    seen = classic("--hardwareCompatibilityLevel=sameComputeCapability --runtimePlatform=WindowsAMD64", version="10.9")
    assert ("level SAME_COMPUTE_CAPABILITY" in seen.log, "platform WINDOWS_AMD64" in seen.log) == (True, True)
    assert seen.notes == ("not run: the engine is for Windows",)


def test_a_dla_core_is_used_where_there_is_one(classic):
    flags = "--useDLACore=1 --allowGPUFallback --layerDeviceTypes=/a/Conv:GPU"
    seen = classic(flags, dla_cores=2)
    assert {"DLA_core 1", "flag FP16", "flag GPU_FALLBACK", "/a/Conv on GPU"} <= {
        line.removeprefix("fake: ") for line in seen.log.splitlines()
    }
    with pytest.raises(Unsupported, match="no DLA core 1"):
        classic(flags)


@pytest.mark.parametrize(("stored", "limits"), [("sound", {}), ("damaged", {"timingCacheFile": "product"})])
def test_a_timing_cache_is_read_from_the_cases_folder(classic, tmp_path, stored, limits):
    (tmp_path / "t.cache").write_text(stored)
    seen = classic("--timingCacheFile=t.cache --skipInference")
    assert (told(seen, "cache"), ignored(seen)) == ([f"timing cache b'{stored}'"], limits)


def test_a_stripped_engine_is_refitted_before_it_runs(classic):
    seen = classic("--stripWeights")
    assert (str(seen), "fake: refitted" in seen.log) == ("ok (run and compared)", True)


@pytest.mark.parametrize("version", ["1.4", "1.5", "1.7"])
def test_rtx_ignores_the_flags_of_weak_typing_in_every_release(on_rtx, version):
    seen = on_rtx("--precisionConstraints=prefer --layerPrecisions=*:fp32 --calib=c --heuristic --unheardOf", version)
    assert seen.status == "ok"
    of_the_product = dict.fromkeys(("precisionConstraints", "layerPrecisions", "calib", "heuristic"), "product")
    assert ignored(seen) == of_the_product | {"unheardOf": "driver"}


def test_rtx_takes_a_preview_feature_and_names_one_that_it_lacks(on_rtx):
    (note,) = on_rtx("--preview=+aliasedPluginIO1003,+noSuchFeature --inputIOFormats=fp32:chw").notes
    assert note == "--preview partly honoured: this version has no noSuchFeature"


def test_only_rtx_takes_a_strategy_for_its_kernels(on_rtx, classic):
    assert ignored(on_rtx("--specializeStrategyDS=eager")) == {}
    assert ignored(classic("--specializeStrategyDS=eager")) == {"specializeStrategyDS": "product"}


def test_a_python_plugin_is_imported_before_the_parse(on_rtx, tmp_path):
    model = onnx_model(tmp_path, "(float[3] x) => (float[3] y) { y = NoSuchOperator(x) }")
    (tmp_path / "plugin.py").write_text(
        "import tensorrt_rtx\nprint('registry', bool(tensorrt_rtx.get_plugin_registry()))"
    )
    assert on_rtx("--plugins=plugin.py", model=model).log.startswith("registry True")
    (tmp_path / "plugin.py").write_text("import nowhere")
    with pytest.raises(Unsupported, match="cannot be imported: ModuleNotFoundError"):
        on_rtx("--plugins=plugin.py")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (f"{OBEY} --layerPrecisions=a:fp61", "did you mean `fp16`"),
        (f"{OBEY} --layerPrecisions=fp16", "lacks a name"),
        (f"{OBEY} --layerOutputTypes=/a/Conv:fp32+fp16", "has 1 outputs, and 2 types"),
        ("--inputIOFormats=fp32:chw,fp32:chw", "has 2 formats"),
        ("--inputIOFormats=fp32:nchw", "did you mean `chw`"),
        ("--useDLACore=one", "needs a whole number"),
        ("--preview=profileSharing0806", "needs a [+] or a -"),
        ("--int8 --calib", "needs a value"),
        ("--specializeStrategyDS=eagre", "did you mean `eager`"),
    ],
)
def test_a_bad_value_is_refused(classic, flags, words):
    with pytest.raises(InputError, match=words):
        classic(flags)
