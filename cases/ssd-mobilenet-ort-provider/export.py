"""SSD MobileNet v2 with random weights, laid out as tf2onnx converts the TensorFlow Object Detection model.

args: `input` (uint8 or int8), `padding` (asymmetric, explicit or overpad), `postprocess` (nms, clip or none).
"""

import math
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSET, IR_VERSION = 11, 6  # the newest that ONNX Runtime 1.2 and TensorRT 7.0 read
IMAGE = (1, 720, 1280, 3)
SIDE = 300
CLASSES = 3  # with the background
DETECTIONS = 100
# Expansion, channels, repeats and first stride, from table 2 of the MobileNet v2 paper.
BLOCKS = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1))
EXTRA_CHANNELS = (512, 256, 256, 128)
ASPECTS = (1.0, 2.0, 0.5, 3.0, 1 / 3)


class Map(NamedTuple):
    """A square NCHW feature map."""

    name: str
    channels: int
    side: int


class Graph:
    def __init__(self, padding: str) -> None:
        self.padding = padding
        self.scope = ""
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.random = np.random.default_rng(0)

    def constant(self, value: object) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"const_{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, operator: str, *inputs: object, outputs: int = 1, **attributes: object) -> str:
        """Adds a node and names its last output. Inputs that are not names become constants."""
        name = f"{self.scope}/{operator}_{len(self.nodes)}"
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(
            helper.make_node(operator, names, [f"{name}:{i}" for i in range(outputs)], name, **attributes)
        )
        return self.nodes[-1].output[-1]

    def slice(self, x: str, start: int, end: int, *axes: int) -> str:
        return self.add("Slice", x, [start] * len(axes), [end] * len(axes), axes)

    def conv(self, x: Map, channels: int, kernel: int = 1, stride: int = 1, groups: int = 1, relu: bool = True) -> Map:
        """TensorFlow's SAME padding, which puts an odd pixel at the end. Batch normalisation is folded in."""
        side = math.ceil(x.side / stride)
        total = max((side - 1) * stride + kernel - x.side, 0)
        begin, end = total // 2, total - total // 2
        shape = (channels, x.channels // groups, kernel, kernel)
        weight = self.random.normal(0, math.sqrt((2 if relu else 0.5) / math.prod(shape[1:])), shape)
        bias = self.random.normal(0, 0.05, channels)

        def convolve(source: str, before: int, after: int) -> str:
            geometry = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [before, before, after, after]}
            return self.add("Conv", source, weight, bias, group=groups, **geometry)

        if begin == end or self.padding == "asymmetric":
            y = convolve(x.name, begin, end)
        elif self.padding == "explicit":
            y = convolve(self.add("Pad", x.name, [0, 0, begin, begin, 0, 0, end, end]), 0, 0)
        else:  # one more stride of padding in front moves the wanted outputs along by one
            y = self.slice(convolve(x.name, begin + stride, begin + stride), 1, 1 + side, 2, 3)
        return Map(self.add("Clip", y, 0.0, 6.0) if relu else y, channels, side)


def preprocess(g: Graph, image: str) -> Map:
    g.scope = "Preprocessor"
    x = g.add("Transpose", g.add("Cast", image, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    scales = [1, 1, (SIDE + 1e-3) / IMAGE[1], (SIDE + 1e-3) / IMAGE[2]]  # the output size is rounded down
    x = g.add("Resize", x, [0.0] * 4 + [1.0] * 4, scales, mode="linear", coordinate_transformation_mode="asymmetric")
    return Map(g.add("Sub", g.add("Mul", x, 2 / 255), 1.0), 3, SIDE)


def backbone(g: Graph, x: Map) -> list[Map]:
    """The six maps that the heads read, of sides 19, 10, 5, 3, 2 and 1."""
    g.scope = "FeatureExtractor/MobilenetV2"
    maps = []
    x = g.conv(x, 32, kernel=3, stride=2)
    for expansion, channels, repeats, first_stride in BLOCKS:
        for stride in [first_stride] + [1] * (repeats - 1):
            y = g.conv(x, x.channels * expansion) if expansion > 1 else x
            if stride == 2 and y.side == 19:
                maps.append(y)
            y = g.conv(g.conv(y, y.channels, kernel=3, stride=stride, groups=y.channels), channels, relu=False)
            x = y._replace(name=g.add("Add", x.name, y.name)) if (stride, channels) == (1, x.channels) else y
    maps.append(g.conv(x, 1280))
    for channels in EXTRA_CHANNELS:
        maps.append(g.conv(g.conv(maps[-1], channels // 2), channels, kernel=3, stride=2))
    return maps


def head(g: Graph, maps: list[Map], width: int) -> str:
    """`width` predictions for each anchor: 1 x anchors x width."""
    g.scope = "BoxPredictor"
    convs = (g.conv(x, len(ASPECTS) * width, relu=False).name for x in maps)
    rows = [g.add("Reshape", g.add("Transpose", y, perm=[0, 2, 3, 1]), [1, -1, width]) for y in convs]
    return g.add("Concat", *rows, axis=1)


def anchors(maps: list[Map]) -> np.ndarray:
    """Centre y, centre x, height and width, in the order of the heads' rows."""
    return np.array(
        [
            ((row + 0.5) / x.side, (column + 0.5) / x.side, scale / math.sqrt(aspect), scale * math.sqrt(aspect))
            for x, scale in zip(maps, np.linspace(0.2, 0.95, len(maps)))
            for row, column in np.ndindex(x.side, x.side)
            for aspect in ASPECTS
        ]
    )[None]


def decode(g: Graph, codes: str, priors: np.ndarray) -> str:
    g.scope = "Postprocessor/Decode"
    centre = g.add("Add", g.add("Mul", g.slice(codes, 0, 2, 2), priors[..., 2:] / 10), priors[..., :2])
    half = g.add("Mul", g.add("Exp", g.add("Div", g.slice(codes, 2, 4, 2), 5.0)), priors[..., 2:] / 2)
    return g.add("Concat", g.add("Sub", centre, half), g.add("Add", centre, half), axis=2)


def rows_of(g: Graph, x: str) -> str:
    return g.slice(g.add("Shape", x), 0, 1, 0)


def suppress(g: Graph, boxes: str, logits: str) -> str:
    """One row for each box that survives, best first: four corners, score and class."""
    g.scope = "Postprocessor/BatchMultiClassNonMaxSuppression"
    scores = g.add("Transpose", g.add("Sigmoid", g.slice(logits, 1, CLASSES, 2)), perm=[0, 2, 1])
    kept = g.add("NonMaxSuppression", boxes, scores, [DETECTIONS], [0.6], [0.3])
    corners = g.add("Gather", g.add("Squeeze", boxes, axes=[0]), g.add("Gather", kept, 2, axis=1))
    score = g.add("GatherND", scores, kept)
    label = g.add("Add", g.add("Cast", g.slice(kept, 1, 2, 1), to=TensorProto.FLOAT), 1.0)
    table = g.add("Concat", corners, g.add("Unsqueeze", score, axes=[1]), label, axis=1)
    return g.add("Gather", table, g.add("TopK", score, rows_of(g, score), outputs=2))


def tabulate(g: Graph, boxes: str, logits: str) -> str:
    """The same columns for every anchor, with no shape that depends on the data."""
    g.scope = "Postprocessor"
    scores = g.add("Sigmoid", g.slice(logits, 1, CLASSES, 2))
    label = g.add("Add", g.add("Cast", g.add("ArgMax", scores, axis=2), to=TensorProto.FLOAT), 1.0)
    return g.add("Squeeze", g.add("Concat", boxes, g.add("ReduceMax", scores, axes=[2]), label, axis=2), axes=[0])


def pad_or_clip(g: Graph, table: str) -> dict[str, str]:
    """Brings the table to a fixed length. The size comes from a Where, which is TensorRT's Select."""
    g.scope = "Postprocessor/BatchMultiClassNonMaxSuppression/PadOrClipBoxList"
    count, limit = g.add("Cast", rows_of(g, table), to=TensorProto.INT32), np.int32([DETECTIONS])
    size = g.add("Where", g.add("Greater", g.add("Sub", count, limit), np.int32([0])), limit, count)
    clipped = g.add("Slice", table, [0], g.add("Cast", size, to=TensorProto.INT64), [0])
    pads = g.add("Concat", [0, 0], g.add("Sub", [DETECTIONS], rows_of(g, clipped)), [0], axis=0)
    padded = g.add("Reshape", g.add("Pad", clipped, pads), [1, DETECTIONS, 6])
    return {
        "detection_boxes:0": g.slice(padded, 0, 4, 2),
        "detection_scores:0": g.add("Gather", padded, 4, axis=2),
        "detection_classes:0": g.add("Gather", padded, 5, axis=2),
        "num_detections:0": g.add("Cast", size, to=TensorProto.FLOAT),
    }


def export(path: str, args: dict) -> None:
    g = Graph(args["padding"])
    image = helper.make_tensor_value_info("image_tensor:0", getattr(TensorProto, args["input"].upper()), IMAGE)
    maps = backbone(g, preprocess(g, image.name))
    boxes, logits = decode(g, head(g, maps, 4), anchors(maps)), head(g, maps, CLASSES)
    if args["postprocess"] == "none":
        results = {"raw_detection_boxes:0": boxes, "raw_detection_logits:0": logits}
    else:
        results = pad_or_clip(g, {"nms": suppress, "clip": tabulate}[args["postprocess"]](g, boxes, logits))
    g.nodes += [helper.make_node("Identity", [source], [name], name[:-2]) for name, source in results.items()]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in results]
    graph = helper.make_graph(g.nodes, "ssd_mobilenet_v2", [image], outputs, g.constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
    # The TensorRT provider needs a shape on every tensor at which it may cut the graph.
    onnx.save(onnx.shape_inference.infer_shapes(model, strict_mode=True), path)
