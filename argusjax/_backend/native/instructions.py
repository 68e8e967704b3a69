"""Writing LLVM instructions: their names, their types, and arithmetic."""

import struct

import numpy as np

from argusjax._backend.native.ir import BOOL, Buffer, Node
from argusjax._backend.native.layout import Layout, scalar_type
from argusjax._backend.native.operations import COMPARISONS, OPERATIONS


def literal(value: np.generic) -> str:
    if value.dtype.kind == "f":
        return f"0x{struct.unpack('Q', struct.pack('d', float(value)))[0]:016X}"
    return str(-int(value) if value.dtype == BOOL else int(value))


class Instructions:
    """The lines of a function's body, and the values that they define."""

    def __init__(self, layout: Layout) -> None:
        self.globals: dict[str, str] = {}  # The module's tables and declarations are kept by name.
        self.variables: list[str] = []  # The allocas belong in the function's first basic block.
        self.lines: list[str] = []
        self._layout = layout
        self._names: dict[Node | Buffer, str] = {}
        # A basic block reuses the addresses that it has computed.
        self._nearby: dict[str, str] = {}
        self._count = 0

    def _type(self, dtype: np.dtype, varying: bool) -> str:
        if varying:
            return self._vector(scalar_type(dtype))
        return "i1" if dtype == BOOL else scalar_type(dtype)

    def _vector(self, element: str) -> str:
        return f"<{self._layout.lanes} x {element}>"

    def _new_name(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def _value(self, instruction: str) -> str:
        name = f"%{self._new_name()}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def _reused(self, instruction: str) -> str:
        if instruction not in self._nearby:
            self._nearby[instruction] = self._value(instruction)
        return self._nearby[instruction]

    def _label(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self._nearby.clear()

    def _fall_into(self, label: str) -> None:
        self.lines.append(f"br label %{label}")
        self._label(label)

    def _variable(self, type_: str) -> str:
        name = f"%{self._new_name()}"
        self.variables.append(f"{name} = alloca {type_}")
        return name

    def _call(self, name: str, result: str, *arguments: tuple[str, str]) -> str:
        types = ", ".join(type_ for type_, _ in arguments)
        self.globals[name] = f"declare {result} {name}({types})"
        return f"call {result} {name}({', '.join(map(' '.join, arguments))})"

    def _suffix(self, dtype: np.dtype, varying: bool) -> str:
        """Return the suffix that encodes the type in an intrinsic's name."""
        own = f"f{8 * dtype.itemsize}" if dtype.kind == "f" else scalar_type(dtype)
        return (
            f"v{self._layout.lanes}{own}"
            if varying
            else self._type(BOOL, False)
            if dtype == BOOL
            else own
        )

    def _use(self, node: Node, varying: bool) -> str:
        """Return a node's value, repeated in every lane if `varying` asks for a vector."""
        if node.op == "constant":
            text = literal(node.value)
            return f"splat ({scalar_type(node.dtype)} {text})" if varying else text
        name = self._names[node]
        if node.varying or not varying:
            return name
        if node.dtype == BOOL:
            name = self._reused(f"sext i1 {name} to i32")
        vector, element = self._type(node.dtype, True), scalar_type(node.dtype)
        first = self._reused(f"insertelement {vector} poison, {element} {name}, i32 0")
        zeros = f"{self._vector('i32')} zeroinitializer"
        return self._reused(f"shufflevector {vector} {first}, {vector} poison, {zeros}")

    def _flags(self, condition: str, varying: bool) -> str:
        """Return a boolean as the typed `i1` operand that LLVM's `select` takes."""
        if not varying:
            return f"i1 {condition}"
        flags = self._reused(f"icmp slt {self._vector('i32')} {condition}, zeroinitializer")
        return f"{self._vector('i1')} {flags}"

    def _op(self, node: Node) -> str:
        varying, source = node.varying, node.args[-1].dtype
        args, type_ = [self._use(arg, varying) for arg in node.args], self._type(source, varying)
        if node.op == "select":
            flags = self._flags(args[0], varying)
            return self._value(f"select {flags}, {type_} {args[1]}, {type_} {args[2]}")
        if node.op == "convert":
            return self._convert(args[0], source, node.dtype, varying)
        instruction = OPERATIONS[node.op][{"f": 1, "i": 2}.get(source.kind, 3)]
        assert isinstance(instruction, str) and instruction, (node.op, source)
        if instruction[0] == "@":
            name = f"@llvm.{instruction[1:]}.{self._suffix(source, varying)}"
            return self._value(self._call(name, type_, *((type_, arg) for arg in args)))
        result = self._value(f"{instruction} {type_} {', '.join(args)}")
        if varying and node.op in COMPARISONS:
            return self._value(f"sext {self._vector('i1')} {result} to {self._vector('i32')}")
        return result

    def _convert(self, value: str, source: np.dtype, target: np.dtype, varying: bool) -> str:
        old, new = self._type(source, varying), self._type(target, varying)
        if source == BOOL:
            one = self._use(Node("constant", (), target, target.type(1)), varying)
            flags = self._flags(value, varying)
            return self._value(f"select {flags}, {new} {one}, {new} zeroinitializer")
        if old == new:
            return value
        kinds, widens = source.kind + target.kind, target.itemsize > source.itemsize
        between = {"fi": "fptosi", "fu": "fptoui", "if": "sitofp", "uf": "uitofp"}
        resized = {"f": ("fptrunc", "fpext"), "i": ("trunc", "sext"), "u": ("trunc", "zext")}
        return self._value(
            f"{between.get(kinds) or resized[source.kind][widens]} {old} {value} to {new}"
        )
