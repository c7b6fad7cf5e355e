"""Every known rewrite, the least intrusive first."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

from onnx import NodeProto

from trtrepro.graphs.proof import dynamic_dimensions
from trtrepro.graphs.walk import all_nodes
from trtrepro.workflows.trials.draft import Draft
from trtrepro.workflows.workaround import narrowing, whole_model
from trtrepro.workflows.workaround.editing import Rule
from trtrepro.workflows.workaround.goal import Obstacle
from trtrepro.workflows.workaround.rules import (
    arithmetic,
    casts,
    control_flow,
    copies,
    einsum,
    folding,
    functions,
    masks,
    missing,
    operands,
    recurrent,
    repairs,
    sampling,
    scatter,
    selections,
    statistics,
    top_k,
    windows,
)
from trtrepro.workflows.workaround.site import Site

# A rewrite keeps the model's arithmetic, computes in a lower precision, or mends a model that ONNX Runtime refuses.
Role = Literal["keeps", "lowers", "repairs"]


class Move(NamedTuple):
    name: str
    description: str
    apply: Callable[[Draft], Draft | None]  # None where it does not apply
    hint: str = ""  # a pattern of the compiler's words. It only decides what is tried first
    role: Role = "keeps"
    family: str = ""  # once one of a family works, the others are not tried
    rule: Rule | None = None  # where `apply` is this rule alone, so that single nodes can be spared
    reveals: bool = False  # it makes sizes or values known, so that other rules may then apply
    corrects: tuple[str, ...] = ()  # the operators whose wrong results it is for

    def suits(self, fault: Obstacle) -> bool:
        if fault.advisory:
            return not set(self.corrects).isdisjoint(fault.advisory.operators)
        if not (failure := fault.failure) or failure.status == "mismatch":
            return bool(self.corrects)
        return bool(self.hint and re.search(self.hint, f"{failure.signature} {failure.cause}"))

    def only_at(self, wanted: Callable[[NodeProto], bool]) -> "Move":
        """A move that is no single rule cannot spare nodes."""
        if (rule := self.rule) is None:
            return self

        def chosen(site: Site) -> Sequence[str] | None:
            return rule(site) if wanted(site.node) else None

        return self._replace(apply=partial(whole_model.apply_in_any_opset, rule=chosen), rule=chosen)


def by_node(name: str, description: str, rule: Rule, hint: str = "", role: Role = "keeps") -> Move:
    return Move(name, description, partial(whole_model.apply_in_any_opset, rule=rule), hint, role, rule=rule)


def _correcting(name: str, description: str, rule: Rule, *operators: str) -> Move:
    return by_node(name, description, rule, rf"\b({'|'.join(operators)})\b")._replace(corrects=operators)


def _for_wrong(name: str, description: str, rule: Rule, *operators: str) -> Move:
    """For operators so common that an error which names one is no hint."""
    return by_node(name, description, rule)._replace(corrects=operators)


_OPSETS = (17, 21, 13)  # either side of 18, where reductions and Split changed, and the oldest in wide use
_MOST_DIMENSIONS = 8
_CONSTANT = r"(?i)constant|initializer"
_QUANTIZED = r"(?i)quantize|zero point|QLinear|(Conv|MatMul)Integer"
_SMALL_INTEGERS = r"(?is)^(?!.*quantize).*int(8|16)"

_LOCAL = (
    Move("drop-unused-nodes", "drop nodes that no output needs", whole_model.drop_unused_nodes),
    by_node("drop-unused-outputs", "drop optional outputs that nothing reads", operands.drop_unused_outputs, "outputs"),
    Move("squeeze-axes", "give each Squeeze explicit axes", narrowing.name_squeeze_axes, "(?i)squeeze"),
    by_node("raise-rank", "add a dimension around operators that need more", operands.raise_rank, "at least"),
    by_node("unalias", "give each repeated input of a node a tensor of its own", operands.unalias_inputs, "SIGSEGV"),
    by_node("float-biases", "store dequantized int32 biases as floats", folding.dequantize_biases, "type Int32"),
    Move("fold-constants", "compute constant parts of the graph beforehand", whole_model.fold, _CONSTANT),
    by_node("overpad-and-slice", "pad convolutions evenly and cut off the excess", windows.overpad_and_slice),
    by_node("separate-pad", "move uneven padding of convolutions into Pad nodes", windows.pad_separately),
    by_node("dilate-kernels", "put the dilation of convolutions into their weights", windows.dilate_kernels, "Dilated"),
    by_node("pool-by-axis", "pool along one axis at a time", windows.pool_by_axis, "Pool"),
    by_node("widen-bools", "compute with int32 in place of bool", casts.widen_bools, "(?i)bool"),
    by_node("widen-integers", "compute small integers as int32", casts.widen_small_integers, _SMALL_INTEGERS),
    by_node("outer-as-Mul", "write a column times a row as Mul", operands.outer_product_as_mul, "FP32 GEMM"),
    by_node("sample-in-float32", "sample in the type of a float32 grid", sampling.in_the_grids_type, "GridSample"),
    by_node("sum-as-CumSum", "write short sums as CumSum and Gather", arithmetic.sum_by_running_total, "time limit"),
    by_node("split-TopK", "take a large TopK in several rounds", top_k.split_top_k, "TopK|3840"),
    by_node("masks-as-Where", "write masked updates with Where", masks.masked_update_as_where, "NonZero"),
    by_node(
        "masks-by-count", "fill the places of a mask with CumSum and Gather", masks.masked_fill_by_count, "NonZero"
    ),
    by_node("pick-by-count", "pick from the places of a mask with CumSum", selections.pick_by_count, "NonZero"),
    by_node("batch-statistics", "compute a batch's mean and variance", statistics.batch_statistics, "training_mode"),
    by_node("decompose-Einsum", "write Einsum as Transpose, MatMul and ReduceSum", einsum.decompose_einsum, "Einsum"),
    by_node("eye-as-Equal", "write EyeLike as Range and Equal", missing.eye_by_comparison, "(?i)EyeLike"),
    by_node("gather-columns", "write Col2Im as Gather and ReduceSum", missing.columns_as_gather, "Col2Im"),
    by_node("remove-sequences", "write fixed sequences as plain tensors", control_flow.remove_sequences, "Sequence"),
    Move("unpack-MatMulNBits", "write MatMulNBits as DequantizeLinear and MatMul", whole_model.unpack_weights, "NBits"),
)
_LOGIC, _POOLS, _LOGS = ("And", "Or"), ("MaxPool", "AveragePool"), ("ReduceLogSumExp", "LogSoftmax")
_CORRECTIONS = (
    _correcting("logic-as-arithmetic", "write And and Or as a sum", casts.logic_as_arithmetic, *_LOGIC),
    _correcting(
        "broadcast-constants", "give constant operands the result's shape", folding.broadcast_constants, *_LOGIC
    ),
    _correcting("mean-as-sum", "write Mean as Div and Add", arithmetic.mean_as_sum, "Mean"),
    _for_wrong("square-as-Pow", "write a tensor times itself as Pow", arithmetic.square_as_power, "Mul"),
    _for_wrong("copy-gates", "copy an activation before it is multiplied", copies.copy_gates, *copies.MULTIPLYING),
    _correcting("default-sampling", "leave out GridSample's default mode", sampling.default_mode, "GridSample"),
    _correcting("gather-nearest", "write nearest sampling as GatherND", sampling.nearest_as_gather, "GridSample"),
    _correcting("gather-resize", "write a nearest Resize as Gather", sampling.resize_as_gather, "Resize"),
    _for_wrong("shorten-strides", "write a long stride as a short one and Slice", windows.shorten_strides, "Conv"),
    _for_wrong("copy-heads", "copy attention's heads before they are joined", copies.copy_heads, "Transpose"),
    _for_wrong("copy-images", "copy an image before it is sampled", copies.copy_images, "GridSample"),
    _for_wrong("copy-angles", "copy a product before its sine is taken", copies.copy_angles, "Sin"),
    _correcting(
        "instance-statistics",
        "compute each channel's mean and variance",
        statistics.instance_statistics,
        "InstanceNormalization",
    ),
    _correcting("vector-as-matrix", "give a vector in a batched MatMul two axes", operands.vector_as_matrix, "MatMul"),
    _correcting("crop-then-pad", "write negative pads as a Slice", operands.crop_then_pad, "Pad"),
    _correcting("pad-for-ceil-mode", "pad poolings in place of rounding up", windows.pad_for_ceil_mode, *_POOLS),
    _correcting("explicit-pads", "give ConvTranspose pads in place of a shape", windows.explicit_pads, "ConvTranspose"),
    _correcting("time-first", "transpose around recurrent layers", recurrent.time_first, *recurrent.OPERATORS)._replace(
        role="repairs"
    ),
    _correcting("subtract-maximum", "subtract the maximum before Exp", arithmetic.subtract_maximum, *_LOGS),
    _correcting(
        "skip-reduction", "drop reductions over no axis", arithmetic.skip_empty_reduction, *arithmetic.REDUCTIONS
    ),
    _correcting("spell-out-norm", "write GlobalLpPool as Pow and ReduceSum", arithmetic.global_norm, "GlobalLpPool"),
    _correcting("clip-as-extremes", "write Clip as Max and Min", arithmetic.clip_as_extremes, "Clip"),
    _correcting("triangle-as-mask", "write Trilu as Range and Where", arithmetic.triangle_as_mask, "Trilu"),
    _correcting("explicit-split", "give an uneven Split the length of each part", arithmetic.explicit_split, "Split"),
)
_REPAIRS = (
    by_node("free-batch", "put -1 for the batch size in each fixed Reshape", repairs.free_batch, "reshap", "repairs"),
    by_node("expand-rotary", "give RotaryEmbedding a table for each row", repairs.expand_rotary, "Cache", "repairs"),
    Move(
        "retarget-casts",
        "use float16 for each float32 Cast or constant that meets float16",
        partial(whole_model.repeat, rule=repairs.retarget_casts),
        "(?i)same (input )?type|half",
        "repairs",
    ),
)
WIDEN = by_node("float32", "compute in float32 in place of other floats", casts.in_float32, r"\bbf?16")
_SWEEPING = (
    by_node("unroll-loops", "unroll loops with a constant count", control_flow.unroll_loop, "Recurrence|Loop"),
    by_node("flatten-if", "write If as both branches and Where", control_flow.flatten_if, "Conditional"),
    by_node("compare-scatter", "write scatters that reduce as Equal and Where", scatter.by_comparison, "Scatter"),
    by_node("keep-dropped-rows", "put the rows that a mask drops last", selections.keep_dropped_rows, "NonZero"),
    by_node("DFT-as-MatMul", "write DFT as products with cosines and sines", missing.dft_as_products, "DFT"),
    by_node("bits-as-arithmetic", "write bitwise operations as Div and Mul", missing.bits_as_arithmetic, "Bitwise"),
    WIDEN,
    by_node("float-products", "compute integer products in float32", casts.integer_products_in_float, "INT32|INT64"),
    by_node("float-weights", "store quantized weights as floats", folding.dequantize_weights, "HW-specific"),
    Move("simulate-quantization", "quantize in float arithmetic", whole_model.simulate_quantization, _QUANTIZED),
    by_node("float16-products", "compute products in float16", casts.products_in_float16, "FP32|dedicated", "lowers"),
    Move("start-at-two", "give up a size of 1, at which an If changes a rank", narrowing.start_at_two, "equal ranks"),
    Move("fold-in-profile", "compute beforehand what the profile decides", narrowing.fold_in_profile, reveals=True),
)
_STATIC = Move(
    "static-shapes",
    "fix dynamic inputs at their optimal shapes, and fold constants",
    narrowing.make_static,
    reveals=True,
)
INLINE = Move("inline-functions", "put the model's own functions in place of their calls", whole_model.inline_functions)


def _decompositions(draft: Draft) -> Iterator[Move]:
    """Nodes with extra outputs go apart from the others, which the compiler can then still fuse."""
    kinds = {(node.op_type, len(node.output) > 1): node for node in all_nodes(draft.model)}
    for operator, extra in sorted(kind for kind, node in kinds.items() if functions.has_definition(node, draft.opset)):
        which = f"each {operator}{' with several outputs' if extra else ''}"
        yield Move(
            f"decompose-{operator}{'-outputs' * extra}",
            f"write {which} as its definition in simpler operators",
            partial(whole_model.decompose, operator=operator, extra_outputs=extra),
            rf"\b{operator}\b",
            corrects=(operator,),
        )


def _pins(draft: Draft) -> Iterator[Move]:
    """With only one dynamic dimension, that is `static-shapes`."""
    names = list(dynamic_dimensions(draft.model))
    for name in names[:_MOST_DIMENSIONS] if len(names) > 1 else ():
        pin = partial(narrowing.pin_dimension, name=name)
        yield Move(f"pin-{name}", f"fix the dimension {name} at its optimum, and fold constants", pin, reveals=True)


def rewrites(draft: Draft) -> list[Move]:
    opsets = [
        Move(f"opset-{opset}", f"convert to opset {opset}", partial(whole_model.convert, opset=opset), family="opset")
        for opset in _OPSETS
    ]
    return [*_LOCAL, *_CORRECTIONS, *_REPAIRS, *_decompositions(draft), *opsets, *_SWEEPING, *_pins(draft), _STATIC]
