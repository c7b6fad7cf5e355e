"""Copies that the compiler does not see through, which keep a faulty pass away from two nodes."""

from trtrepro.graphs.activations import Tensors, follows_bias
from trtrepro.workflows.workaround.site import Site

MULTIPLYING = ("Mul", "ReduceL2", "ReduceSumSquare", "LpNormalization", "RMSNormalization")  # the norms square


def _copy(site: Site, name: str, axis: int) -> str:
    """Identity and a Reshape to the same shape are folded away. A Gather of every place is not, if it has several."""
    if (sizes := site.dims(name)) and sizes[axis] == 1:
        axis = next((index for index, size in enumerate(sizes) if size != 1), axis)
    return site.op("Gather", name, site.places(site.length(name, axis)), axis=axis)


def copy_heads(site: Site) -> list[str] | None:
    """After a product's heads are joined, TensorRT-RTX orders the rows by token first, and may not change back."""
    if site.node.op_type != "Transpose" or site.attributes.get("perm") != [0, 2, 1, 3]:
        return None
    return site.again(_copy(site, site.input(0), 1)) if site.maker(site.origin(site.input(0)), "MatMul") else None


def copy_angles(site: Site) -> list[str] | None:
    """A sine that shares its kernel with the product before it may not be finite."""
    if site.node.op_type != "Sin" or not site.rank(site.input(0)):
        return None
    return site.again(_copy(site, site.input(0), 0)) if site.maker(site.origin(site.input(0)), "Mul") else None


def copy_gates(site: Site) -> list[str] | None:
    """A linear layer is wrong once its activation is fused into it, which happens if a product reads that."""

    def is_gate(name: str) -> bool:
        return follows_bias(name, Tensors(site.scope.producers.get, site.shape, site.dtype)) and site.rank(name) > 0

    if site.node.op_type not in MULTIPLYING:
        return None
    copies = {name: _copy(site, name, site.rank(name) - 1) for name in dict.fromkeys(site.node.input) if is_gate(name)}
    return site.again(*(copies.get(name, name) for name in site.node.input)) if copies else None


def copy_images(site: Site) -> list[str] | None:
    """A GridSample's kernel that also lays the image out for a later one stores only the pixels that it reads."""
    if site.node.op_type != "GridSample" or site.maker(site.origin(site.input(0)), "Gather"):
        return None
    return site.again(_copy(site, site.input(0), 1), site.input(1))
