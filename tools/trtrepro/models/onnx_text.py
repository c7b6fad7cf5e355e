"""ONNX's text syntax, with mistakes reported by line and column."""

import re

import onnx.parser
from onnx import ModelProto

from trtrepro.core.errors import InputError

HEADER = '<ir_version: 10, opset_import: ["" : 21]>'


def parse_text(text: str) -> ModelProto:
    try:
        return onnx.parser.parse_model(text.replace("\r\n", "\n"))
    except (onnx.parser.ParseError, ValueError, IndexError, RuntimeError) as error:
        raise InputError(str(error)) from error
