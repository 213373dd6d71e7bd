"""Compilation of a validated syntax tree to typed terms.

R never evaluates the user's text. It receives new text, generated from the tree out of the
functions in `grammar`, constants and the columns' aliases.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NoReturn

import pandas as pd

from gamr._r import Factor, call
from gamr._utils.text import format_list
from gamr._utils.validation import check_column_names
from gamr.data.columns import Column, EncodedValues, is_boolean, replace_aliases
from gamr.data.matrices import MatrixMembers, stack_members
from gamr.errors import InputError
from gamr.model.formula.grammar import (
    ARITHMETIC_OPERATORS,
    BASIS_FUNCTIONS,
    COLLECTION_FUNCTIONS,
    CONSTANTS,
    ELEMENTWISE_FUNCTIONS,
    EQUALITY_OPERATORS,
    FACTOR_FUNCTIONS,
    FORMULA_OPERATORS,
    LOGICAL_OPERATORS,
    SMOOTH_FUNCTIONS,
    SMOOTH_OPTIONS,
    TENSOR_FUNCTIONS,
    USAGE_ERRORS,
    get_basis_name,
)
from gamr.model.formula.objects import ObjectConverter, Objects, parse_objects
from gamr.model.formula.random_effects import check_integer_identifiers
from gamr.model.formula.syntax import Node
from gamr.model.spec import create_offset_terms
from gamr.model.terms import (
    Categorical,
    Expression,
    Linear,
    RandomEffect,
    Removal,
    SizedTerms,
    Smooth,
    Tensor,
    Term,
    count_distinct,
)


class FormulaCompiler:
    """Compiles formulas over the columns of ``frame``, and encodes the columns that they read.

    Attributes
    ----------
    columns : dict
        Each column that has been read, with its encoded values, in order of alias.
    objects : dict
        Each of the user's ``objects`` that has been read, converted for R.
    """

    def __init__(
        self, frame: pd.DataFrame, matrices: MatrixMembers | None = None, objects: Objects = None
    ) -> None:
        self._frame = frame
        self._matrices = matrices or {}
        self._user_objects = parse_objects(objects)
        self._object_names: dict[tuple[str, ...], str] = {}
        self.objects: dict[str, Any] = {}
        self._column_cache: dict[tuple[str, str], Column] = {}
        self.columns: dict[Column, EncodedValues] = {}

    def compile_terms(self, tree: Node, has_offset: bool) -> SizedTerms:
        """Return one term for each top-level summand of ``tree``, which passed `check_calls`.

        The offsets in ``tree``, and the column ``.offset`` if ``has_offset``, are summed into one
        last term.
        """
        terms, offsets = self.compile_summands(tree)
        return (*terms, *create_offset_terms(offsets, has_offset))

    def compile_summands(self, tree: Node) -> tuple[SizedTerms, tuple[str, ...]]:
        """Return the terms of ``tree`` without its offsets, and the argument of each offset."""
        offsets: list[str] = []
        terms = tuple((term, 0) for term in self._compile_sum(tree, offsets))
        return terms, tuple(offsets)

    def _compile_sum(self, node: Node, offsets: list[str]) -> Iterator[Term]:
        """Yield the terms of ``node``, and append the text of its offsets to ``offsets``."""
        match node.function, node.arguments:
            case "+", summands:
                for summand in summands:
                    yield from self._compile_sum(summand, offsets)
            case "-", (minuend, subtrahend):
                yield from self._compile_sum(minuend, offsets)
                yield Removal.from_text(self._compile_parametric(subtrahend))
            case "offset", (value,):
                offsets.append(self._compile_numeric(value))
            case function, _ if function in SMOOTH_FUNCTIONS:
                yield self._create_smooth_term(node)
            case _:
                yield self._create_parametric_term(node)

    def _create_parametric_term(self, node: Node) -> Term:
        text = self._compile_parametric(node)
        for column, values in self.columns.items():
            if column.alias == text and not column.members:
                form = Categorical if column.kind == "category" else Linear
                return form(column.label or column.name, text, count_distinct([values]))
        return Expression.from_text(text)

    def _create_smooth_term(self, node: Node) -> Term:
        text = self._compile_smooth(node)
        check_integer_identifiers(node, self._frame)
        alias = ",".join(map(self._compile_variable, node.find_arguments("")))
        columns = {column: v for column, v in self.columns.items() if column.alias in alias}
        if not columns:  # mgcv reports a smooth without columns.
            return Expression.from_text(text)
        common = replace_aliases(alias, columns), alias, count_distinct(list(columns.values()))
        if node.text in TENSOR_FUNCTIONS:
            return Tensor(*common, constructor=node.text, text=text)
        if (basis := get_basis_name(node)) == "re":
            is_factor = any(column.kind == "category" for column in columns)
            return RandomEffect(*common, is_factor=is_factor, text=text)
        return Smooth(*common, basis=basis, text=text)

    def _compile_smooth(self, node: Node) -> str:
        pairs = list(zip(node.keywords, node.arguments, strict=True))
        # The variables come first, because the conversion of an object depends on them.
        variables = {part: self._compile_variable(part) for key, part in pairs if key in ("", "by")}
        aliases = [variables[part] for part in node.find_arguments("")]
        self._check_matrix_widths(list(variables.values()))
        arguments = []
        for keyword, argument in pairs:
            if keyword in SMOOTH_OPTIONS:
                arguments.append(self._compile_option(argument, keyword, aliases))
            elif keyword in ("", "by"):
                arguments.append(variables[argument])
            else:
                raise InputError(
                    f"{node.text}() has no option {keyword!r}. It takes columns and "
                    f"{format_list(('by', *SMOOTH_OPTIONS), 20)}."
                )
        return node.format_call(arguments)

    def _check_matrix_widths(self, variables: list[str]) -> None:
        """Raise InputError unless the ``variables`` of a smooth are all vectors or equally wide."""
        widths = {
            replace_aliases(text, self.columns): max(len(column.frame_names) for column in columns)
            for text in variables
            if (columns := self._list_columns([text]))
        }
        if len(set(widths.values())) > 1:
            counts = ", ".join(f"{name!r} has {width}" for name, width in widths.items())
            raise InputError(
                f"The variables of a smooth must have the same number of columns, but {counts}. "
                "Repeat a vector in each column of a matrix."
            )

    def _compile_option(self, node: Node, key: str, variables: list[str]) -> str:
        """Compile ``node``, the value of ``key`` in the options of a smooth of ``variables``."""
        if node.kind == "name" and node.text in self._user_objects:
            return self._compile_object(node.text, key, variables)
        if node.function not in ("c", "list"):
            return self._compile_constant(node)
        keywords, has_coordinates = node.keywords, key in ("pc", "bnd")
        parts = [
            self._compile_option(part, key if has_coordinates else keyword or key, variables)
            for keyword, part in zip(keywords, node.arguments, strict=True)
        ]
        if has_coordinates:  # mgcv matches their names with the smooth's variables.
            aliases = {column.name: column.alias for column in self._list_columns(variables)}
            keywords = tuple(aliases.get(keyword.strip("`"), keyword) for keyword in keywords)
        return replace(node, keywords=keywords).format_call(parts)

    def _compile_object(self, name: str, key: str, variables: list[str]) -> str:
        converter = ObjectConverter(name, self._list_columns(variables))
        value = converter.convert_value(self._user_objects[name], key)
        # The checks of a model's size read these options without the objects.
        if key in SMOOTH_OPTIONS and key not in ("xt", "pc"):
            return str(call("deparse_constant", value=value)[0])
        for column in converter.region_columns.values():
            self._replace_column(column)
        if (usage := (name, key, *variables)) not in self._object_names:
            while name in self.objects:
                name += "_"
            self._object_names[usage], self.objects[name] = name, value
        return f"objects${self._object_names[usage]}"

    def _list_columns(self, variables: list[str]) -> list[Column]:
        return [column for text in variables for column in self.columns if column.alias in text]

    def _replace_column(self, new: Column) -> None:
        """Replace the factor that has the alias of ``new``, whose levels extend that factor's."""
        cache_key, old = next(i for i in self._column_cache.items() if i[1].alias == new.alias)
        values = self.columns[old]
        assert isinstance(values, Factor)
        self._column_cache[cache_key] = new
        self.columns = dict(
            (new, new.create_factor(values.codes)) if column == old else (column, other)
            for column, other in self.columns.items()
        )

    def _compile_parametric(self, node: Node) -> str:
        if node.function in FORMULA_OPERATORS:
            return node.format_call([self._compile_parametric(part) for part in node.arguments])
        if node.function == "^":
            terms, order = node.arguments
            if terms.function != "(":
                raise InputError("In a formula ^ crosses terms. For a power, write I(x^2).")
            return node.format_call(
                [self._compile_parametric(terms), self._compile_constant(order)]
            )
        if node.function in BASIS_FUNCTIONS:
            value, *options = node.arguments
            arguments = [self._compile_numeric(value), *map(self._compile_constant, options)]
            return node.format_call(arguments, BASIS_FUNCTIONS[node.text])
        return node.text if node.kind == "number" else self._compile_variable(node)

    def _compile_variable(self, node: Node) -> str:
        """Compile ``node`` as a value for each row, which may be categorical."""
        if node.kind == "name":
            return self._resolve_column(node.text).alias
        if node.function in FACTOR_FUNCTIONS and [part.kind for part in node.arguments] == ["name"]:
            return self._resolve_column(node.arguments[0].text, node.text).alias
        if node.function in FACTOR_FUNCTIONS and _is_condition(node.arguments):
            return node.format_call([self._compile_numeric(node.arguments[0])])
        if node.function == "interaction" and not any(node.keywords):
            aliases = [self._compile_variable(part) for part in node.arguments]
            # The levels of a numeric argument would depend on the other rows.
            if set(aliases) <= {column.alias for column in self.columns if column.levels}:
                return node.format_call(aliases)
        return self._compile_numeric(node)

    def _compile_numeric(self, node: Node) -> str:
        """Compile ``node`` as an elementwise numeric expression."""
        if node.kind == "number" or self._is_named_constant(node):
            return CONSTANTS.get(node.text, node.text)
        if node.kind == "name":
            column = self._resolve_column(node.text, "number")
            if column.kind == "category":
                raise InputError(
                    f"Column {node.text!r} holds categories, so the formula cannot calculate with "
                    f"it. Compare it, as in I({node.text} == 'a'), or convert it to numbers."
                )
            return column.alias
        if node.function in EQUALITY_OPERATORS:
            return self._compile_equality(node)
        if node.function in (*ELEMENTWISE_FUNCTIONS, *ARITHMETIC_OPERATORS, *LOGICAL_OPERATORS):
            if node.function == "ifelse" and not self._reads_column(node.arguments[0]):
                raise InputError("The test of ifelse() must come first, and read a column.")
            return node.format_call([self._compile_numeric(part) for part in node.arguments])
        return self._raise_usage_error(node)

    def _compile_equality(self, node: Node) -> str:
        left, right = node.arguments
        if left.kind == "string":
            left, right = right, left
        if node.text != "%in%" and (level := self._find_numeric_level(left, right)):
            return node.format_call([self._resolve_column(left.text).alias, level])
        is_constant = node.text == "%in%" or right.kind == "string"
        compile_right = self._compile_constant if is_constant else self._compile_numeric
        if left.kind != "name" or not any(part.kind == "string" for part in right.iter_nodes()):
            return node.format_call([self._compile_numeric(left), compile_right(right)])
        column = self._resolve_column(left.text)
        if column.kind != "category" or is_boolean(self._frame[left.text]):
            raise InputError(
                f"Column {left.text!r} holds no text, so the formula cannot compare it with a "
                "string. Compare it with a number."
            )
        return node.format_call([column.alias, compile_right(right)])

    def _find_numeric_level(self, name: Node, number: Node) -> str | None:
        """Return the R string of the level ``number``, if the column ``name`` has that category."""
        if name.kind != "name" or number.kind != "number" or name.text not in self._frame:
            return None
        if not isinstance(dtype := self._frame[name.text].dtype, pd.CategoricalDtype):
            return None
        labels = set(map(str, dtype.categories)) & {number.text, f"{number.text}.0"}
        return next((f'"{label}"' for label in sorted(labels)), None)

    def _compile_constant(self, node: Node) -> str:
        if node.kind in ("number", "string") or (node.kind == "name" and node.text in CONSTANTS):
            return CONSTANTS.get(node.text, node.text)
        if node.function in (*COLLECTION_FUNCTIONS, *ARITHMETIC_OPERATORS, *ELEMENTWISE_FUNCTIONS):
            return node.format_call([self._compile_constant(part) for part in node.arguments])
        return self._raise_usage_error(node)

    def _raise_usage_error(self, node: Node) -> NoReturn:
        if node.kind == "string":
            raise InputError(
                f"The formula has the string {node.text} instead of a column. Put a non-syntactic "
                "name in backticks, as in s(`body mass`)."
            )
        if node.function in USAGE_ERRORS:
            raise InputError(f"In a formula, {node.text}() {USAGE_ERRORS[node.text]}.")
        raise InputError(
            f"The formula needs a constant, such as 5 or 'cr', for {node.text!r}. An option of a "
            "smooth can also be a key of objects."
        )

    def _is_named_constant(self, node: Node) -> bool:
        return node.kind == "name" and node.text in CONSTANTS and node.text not in self._frame

    def _reads_column(self, node: Node) -> bool:
        return any(name in self._frame or name in self._matrices for name in node.list_names())

    def _resolve_column(self, name: str, conversion: str = "") -> Column:
        """Return the column ``name`` after ``conversion``: "", "number" or a factor function."""
        check_column_names([name], [*self._frame.columns, *self._matrices], "The formula")
        members = self._matrices.get(name, ())
        series = stack_members(self._frame, name, members) if members else self._frame[name]
        if conversion == "number" and not is_boolean(series):
            conversion = ""
        if (name, conversion) not in self._column_cache:
            if conversion == "number":
                series = series.astype(float)
            elif conversion:
                series = series.astype("category")
                series = series.cat.as_ordered() if conversion == "ordered" else series
            column = replace(Column.from_series(series, len(self._column_cache)), members=members)
            if conversion in FACTOR_FUNCTIONS:
                column = replace(column, label=f"{conversion}({name})")
            self._column_cache[name, conversion] = column
            self.columns[column] = column.restore_shape(column.encode(series))
        return self._column_cache[name, conversion]


def _is_condition(arguments: tuple[Node, ...]) -> bool:
    """Return whether ``arguments`` is one logical expression, whose factor has fixed levels."""
    operators = (*LOGICAL_OPERATORS, *EQUALITY_OPERATORS)
    return len(arguments) == 1 and arguments[0].function in operators
