import contextlib
import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trtrepro.core.errors import InputError
from trtrepro.core.versions import format_version, has_prefix, parse_range, parse_version

versions = st.lists(st.integers(0, 12), min_size=4, max_size=4).map(tuple)
bounds = st.lists(st.integers(0, 12), min_size=1, max_size=4).map(tuple).filter(any)
OPERATORS = {
    ">=": operator.ge,
    ">": operator.gt,
    "<=": operator.le,
    "<": operator.lt,
    "==": operator.eq,
    "!=": operator.ne,
}


@pytest.mark.parametrize(
    ("text", "version", "covered"),
    [
        ("8.6", "8.6.1.6", True),
        ("==8.6", "8.6.1.6", True),
        ("<=8.6", "8.6.1.6", True),
        (">8.6", "8.6.1.6", False),
        ("8.6.1.6", "8.6.1", True),
        ("10.1", "10.13.0", False),
        (" >= 1.4 , < 1.7 ", "1.6.1.120", True),
        (">=1.4 <1.7", "1.7.0", False),
        ("\u22651.4", "1.4.0.76", True),
        ("v8.x", "8.0.1.6", True),
        ("<1.7.0", "1.7", False),
    ],
)
def test_ranges(text, version, covered):
    assert parse_range(text).covers(parse_version(version)) is covered


@pytest.mark.parametrize("text", ["", "latest", "1.4-1.7", "1.4,1.5", ">=2,<1", "~=1.4", "1..4", "\u0661.4"])
def test_bad_ranges_are_quoted(text):
    with pytest.raises(InputError) as error:
        parse_range(text)
    assert repr(text) in str(error.value)


@given(st.sampled_from(sorted(OPERATORS)), bounds, versions)
def test_a_clause_compares_as_many_components_as_it_has(sign, bound, version):
    assert parse_range(sign + format_version(bound)).covers(version) == OPERATORS[sign](version[: len(bound)], bound)


@given(st.text("0123456789.,<>=! *vx"))
def test_any_text_is_a_range_that_holds_something_or_an_input_error(text):
    with contextlib.suppress(InputError):
        assert parse_range(text).overlaps(parse_range("*"))


def test_a_prefix_is_whole_components():
    assert has_prefix("trt-10.1.0.27", " TRT-10.1")
    assert not has_prefix("trt-10.13.0.35", "trt-10.1")
    assert not has_prefix("torchtrt-1.2.0", "torch")
