"""The encoding of a tree as JSON and one buffer of numbers.

A tree consists of dicts with string keys, lists, None, booleans, numbers, strings and numeric
arrays. Tuples are decoded as lists, and numpy's scalars as Python's. The tags are part of the model
file format: never change one.
"""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

type Tree = Any

ARRAY_TAG, FLOAT_TAG, DICT_TAG = "$array", "$float", "$dict"
TAGS = frozenset([ARRAY_TAG, FLOAT_TAG, DICT_TAG])
# Booleans, integers, floats and times. No element of these kinds refers to an object.
ARRAY_KINDS = "biufmM"
# numpy computes more slowly on an array whose offset is not a multiple of its item size.
ALIGNMENT = 8


def encode_tree(tree: Tree) -> tuple[bytes, bytes]:
    """Return the JSON text of ``tree``, and the buffer that holds its arrays."""
    buffer = bytearray()

    def encode_node(node: Tree) -> Any:
        if isinstance(node, np.ndarray):
            if node.dtype.kind not in ARRAY_KINDS:
                raise TypeError(f"A tree cannot hold an array of {node.dtype}.")
            dtype = node.dtype.newbyteorder("<")
            buffer.extend(bytes(-len(buffer) % ALIGNMENT))
            reference = {ARRAY_TAG: [dtype.str, node.shape, len(buffer)]}
            buffer.extend(node.astype(dtype, copy=False).tobytes())
            return reference
        if isinstance(node, np.generic):
            node = node.item()
        if isinstance(node, float) and not math.isfinite(node):
            return {FLOAT_TAG: repr(node)}
        if isinstance(node, list | tuple):
            return [item if isinstance(item, str) else encode_node(item) for item in node]
        if isinstance(node, Mapping):
            if not all(isinstance(key, str) for key in node):
                raise TypeError(f"The keys of a tree must be strings, not {list(node)!r}.")
            encoded = {key: encode_node(value) for key, value in node.items()}
            return encoded if TAGS.isdisjoint(encoded) else {DICT_TAG: list(encoded.items())}
        return node

    text = json.dumps(encode_node(tree), allow_nan=False, separators=(",", ":"))
    return text.encode(), bytes(buffer)


def decode_tree(text: bytes, buffer: bytes) -> Tree:
    """Invert `encode_tree`. The arrays are read-only views of ``buffer``."""

    def decode_object(fields: dict[str, Any]) -> Tree:
        if ARRAY_TAG in fields:
            type_code, shape, offset = fields[ARRAY_TAG]
            dtype = np.dtype(str(type_code))
            if dtype.kind not in ARRAY_KINDS or any(length < 0 for length in shape):
                raise ValueError(f"Invalid array of type {type_code!r} and shape {shape!r}.")
            return np.frombuffer(buffer, dtype, math.prod(shape), offset).reshape(shape)
        if FLOAT_TAG in fields:
            return float(fields[FLOAT_TAG])
        return dict(fields[DICT_TAG]) if DICT_TAG in fields else fields

    return json.loads(text, object_hook=decode_object)
