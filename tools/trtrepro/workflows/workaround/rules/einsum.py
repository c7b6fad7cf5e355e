"""Einsum as Transpose, MatMul and ReduceSum, two operands at a time."""

from collections.abc import Iterable

from trtrepro.workflows.workaround.site import Site

Operand = tuple[str, str]  # a tensor, and the letter of each of its axes

_ELLIPSIS_LETTERS = "01234567"


def _terms(site: Site) -> tuple[list[str], str] | None:
    """With each ellipsis spelled out. None for a diagonal, which these operators cannot take."""
    left, arrow, result = site.attributes["equation"].replace(" ", "").partition("->")
    terms, shapes = left.split(","), list(map(site.shape, site.node.input))
    if len(terms) != len(shapes) or None in shapes:
        return None
    hidden = [len(shape or ()) - len(term.replace("...", "")) for term, shape in zip(terms, shapes, strict=True)]
    spelled = [_ELLIPSIS_LETTERS[len(_ELLIPSIS_LETTERS) - count :] for count in hidden]
    if not arrow:
        result = "..." + "".join(sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1))
    terms = [term.replace("...", letters) for term, letters in zip(terms, spelled, strict=True)]
    if any(len(set(term)) != len(shape or ()) for term, shape in zip(terms, shapes, strict=True)):
        return None
    return terms, result.replace("...", max(spelled, key=len))


def _summed(site: Site, operand: Operand, kept: Iterable[str]) -> Operand:
    name, letters = operand
    axes = [axis for axis, letter in enumerate(letters) if letter not in kept]
    return site.on_axes("ReduceSum", name, axes, keepdims=0), "".join(letter for letter in letters if letter in kept)


def _arranged(site: Site, operand: Operand, order: str) -> str:
    """With its axes in `order`, and an axis of length 1 for each letter that it lacks."""
    name, letters = operand
    permutation = [letters.index(letter) for letter in order if letter in letters]
    if permutation != sorted(permutation):
        name = site.op("Transpose", name, perm=permutation)
    return site.on_axes("Unsqueeze", name, [axis for axis, letter in enumerate(order) if letter not in letters])


def _product(site: Site, left: Operand, right: Operand, kept: str) -> Operand:
    left, right = _summed(site, left, kept + right[1]), _summed(site, right, kept + left[1])
    letters = "".join(dict.fromkeys(left[1] + right[1]))
    inner = next((letter for letter in reversed(letters) if letter not in kept), None)
    if inner is None:
        return site.op("Mul", _arranged(site, left, letters), _arranged(site, right, letters)), letters
    # MatMul broadcasts its leading axes, so nothing is reshaped and dynamic shapes need no care.
    row = next((letter for letter in reversed(left[1]) if letter not in right[1]), "<")
    column = next((letter for letter in reversed(right[1]) if letter not in left[1]), ">")
    batch = "".join(letter for letter in letters if letter not in (row, inner, column))
    product = site.op(
        "MatMul", _arranged(site, left, batch + row + inner), _arranged(site, right, batch + inner + column)
    )
    return _summed(site, (product, batch + row + column), kept)


def decompose_einsum(site: Site) -> list[str] | None:
    if site.node.op_type != "Einsum" or (parsed := _terms(site)) is None:
        return None
    terms, result = parsed
    total = site.input(0), terms[0]
    for position in range(1, len(terms)):
        total = _product(site, total, (site.input(position), terms[position]), result + "".join(terms[position + 1 :]))
    return [_arranged(site, _summed(site, total, result), result)]
