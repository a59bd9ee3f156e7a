"""Type annotations, reduced to the names in them."""

import ast
from typing import NamedTuple

_SCALARS = frozenset({"str", "int", "float", "bool", "Literal"})
_COLLECTIONS = frozenset({"dict", "Dict", "list", "List", "set", "Set", "tuple", "Tuple"})
_TRANSPARENT = frozenset(
    {"Annotated", "Awaitable", "ClassVar", "Final", "Mapped", "NotRequired", "Optional", "Required", "Type", "type"}
)


class Annotation(NamedTuple):
    """`list[Turn] | None` has the names `list` and the elements `Turn`."""

    names: tuple[str, ...]
    elements: tuple[str, ...] = ()

    @property
    def is_scalar(self) -> bool:
        return bool(self.names) and _SCALARS.issuperset(self.names)

    @property
    def is_builtin(self) -> bool:
        return bool(self.names) and (_SCALARS | _COLLECTIONS).issuperset(self.names)


def dotted_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name():
            return node.id
        case ast.Attribute():
            return f"{dotted_name(node.value)}.{node.attr}"
        case ast.Subscript(value=inner) | ast.Call(func=inner):
            return dotted_name(inner)
    return None


def read_annotation(node: ast.expr | None) -> Annotation | None:
    match node:
        case ast.Constant(value=str(text)):
            try:
                return read_annotation(ast.parse(text.strip(), mode="eval").body)
            except (SyntaxError, ValueError):
                return None
        case ast.BinOp():
            return _union([node.left, node.right])
        case ast.Subscript():
            name = (dotted_name(node.value) or "").rpartition(".")[2]
            arguments = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            if name == "Union":
                return _union(arguments)
            if name in _TRANSPARENT and arguments:
                return read_annotation(arguments[0])
            inner = _union(arguments[-1:] if "dict" in name.lower() or "Mapping" in name else arguments[:1])
            return Annotation((name,), inner.names if name not in ("Callable", "Literal") else ())
        case ast.Name() | ast.Attribute():
            return Annotation((dotted_name(node) or "",))
    return None


def _union(nodes: list[ast.expr]) -> Annotation:
    parts = [part for node in nodes if (part := read_annotation(node))]
    return Annotation(
        tuple(name for part in parts for name in part.names),
        tuple(name for part in parts for name in part.elements),
    )
