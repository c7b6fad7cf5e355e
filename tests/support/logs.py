"""Short logs written for the tests, in the forms that the compilers and their front ends print."""

ECHO = (
    "[12/25/2026-13:57:35] [TRT] [E] [checkMacros.cpp::catchCudaError::229] Error Code 1: Cuda Runtime "
    "(In catchCudaError at /_src/common/dispatch/checkMacros.cpp:229)\n"
)
CHECK_RTX = (
    "[12/25/2026-13:57:35] [TRT] [W] In JIT build, strongly typed is enabled by default.\n"
    "Internal Error: MyelinCheckException: host_instr.cpp:2816: CHECK(0) failed. \n"
    "[12/25/2026-13:57:35] [TRT] [E] IBuilder::buildSerializedNetwork: Error Code 1: Myelin ([myelin_graph.h:1250: "
    "attachExceptionMsgToGraph] MyelinCheckException: host_instr.cpp:2816: CHECK(0) failed.  In compileGraph at "
    "/_src/optimizer/myelin/codeGenerator.cpp:1783)\n" + ECHO
)
NO_IMPLEMENTATION = (
    "[E] Error[10]: IBuilder::buildSerializedNetwork: Error Code 10: Internal Error "
    "(Could not find any implementation for node {ForeignNode[a + b...c]}.)\n"
)
CHECK_TRT = (
    "[E] Error[9]: Error Code: 9: Skipping tactic 0x00 due to exception [myelin_graph.h:attachExceptionMsgToGraph:11] "
    "MyelinCheckException: host_instr.cpp:27: CHECK(0) failed. \n" + NO_IMPLEMENTATION
)
DEVICE_ASSERT = (
    "../aten/src/ATen/native/cuda/Indexing.cu:9: indexSelectLargeIndex: block: [3,0,0], thread: [9,0,0] "
    "Assertion `srcIndex < srcSelectDimSize` failed.\n"
    "WARNING: [Torch-TensorRT TorchScript Conversion Context] - CUDA initialization failure with error: 710. Please\n"
    "Segmentation fault (core dumped)\n"
)
NO_DRIVER = "CUDA driver version is insufficient for CUDA runtime version"


def error(message, code=4, place="IBuilder::buildSerializedNetwork:"):
    return f"[01/02/2026-03:04:05] [TRT] [E] {place} Error Code {code}: Internal Error ({message})\n"


def no_runners(node):
    message = f"Assertion !layerImpls.empty() failed. {node} has no runners that implement it"
    return error(message, 2, "[tacticSupply.cpp::getSupportedFormats::48]")


def parse_error(operator, reason, function="parseNode", number=3):
    return (
        f'[01/02/2026-03:04:05] [E] [TRT] Importer.cpp:13: While parsing node number {number} [{operator} -> "y"]:\n'
        "[01/02/2026-03:04:05] [E] [TRT] ModelImporter.cpp:14: --- Begin node ---\n"
        f'input: "error"\nop_type: "{operator}"\n\n'
        "[01/02/2026-03:04:05] [E] [TRT] ModelImporter.cpp:15: --- End node ---\n"
        f"[01/02/2026-03:04:05] [E] [TRT] ModelImporter.cpp:16: ERROR: importers.cpp:{number} In function {function}:\n"
        f"[8] {reason}\n"
        "[01/02/2026-03:04:05] [E] Failed to parse onnx file\n"
    )
