"""Evaluation of an expression outside a model's terms, under the allow-list of formulas."""

import numpy as np
import pandas as pd

from gamr._r import call
from gamr._utils.typing import FloatArray
from gamr.errors import InputError
from gamr.model.formula.compiler import FormulaCompiler
from gamr.model.formula.grammar import check_calls
from gamr.model.formula.syntax import Node


def evaluate_expression(tree: Node, frame: pd.DataFrame) -> FloatArray:
    """Return the value of ``tree``, numeric or boolean, on the complete columns of ``frame``."""
    check_calls(tree)
    compiler = FormulaCompiler(frame)
    # The argument of offset() has the grammar of any elementwise expression.
    _, (text,) = compiler.compile_summands(Node("call", "offset", (tree,), ("",)))
    data = {column.alias: values for column, values in compiler.columns.items()}
    reply = call("evaluate_expression", text=text, data=data)
    if "validation_error" in reply:
        raise InputError(f"R cannot evaluate an expression: {reply['validation_error'][0]}.")
    return np.asarray(reply["value"])
