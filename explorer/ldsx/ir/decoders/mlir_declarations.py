"""The signatures, attributes and globals of MLIR, in custom or generic syntax."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cache, partial

from ldsx.ir import literals
from ldsx.ir.declarations import Attributes, Declared, Global, Signature, positive, read_attributes
from ldsx.ir.decoders.mlir import MlirDecoder, without_names
from ldsx.ir.dialects import row_of_op
from ldsx.ir.form import UnreadableError
from ldsx.ir.instr import BasicBlock, Decoded, Instr, Variable
from ldsx.ir.payloads import Constant
from ldsx.syntax import brackets
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.escapes import unescape
from ldsx.syntax.ops import Op, Typed, attribute_in, integer_in, typed_values, types_in
from ldsx.syntax.types import FLAT, Array, MemRef, Type, Vector


def attributes_of(op: Op, aliases: Aliases) -> Attributes:
    own = without_names(op.body)
    text = aliases.expand(own)
    # Lowering a func.func keeps only the attributes that have the `llvm.` prefix.
    prefix = "" if op.name == "llvm.func" else r"llvm\."
    kept = rf'(?<![\w.]){prefix}(?:no_inline\b|passthrough\s*=[^=]*"noinline")'
    found = read_attributes(text, "inline" in text and bool(re.search(kept, text)))
    # An alias that many functions share, such as IREE's translation info, marks none as a kernel.
    return (
        replace(found, is_kernel=read_attributes(own).is_kernel)
        if found.is_kernel and own != text
        else found
    )


def signature_of(op: Op, aliases: Aliases) -> Signature:
    """The parameters and attributions of a function or a `gpu.launch`."""
    groups = _generic_groups(op, aliases) if op.generic else _custom_groups(op)
    parameters, workgroup, private = (
        tuple(
            Declared.of(each, aliases.type(each.type), aliases.expand(each.type)) for each in group
        )
        for group in groups
    )
    return Signature(parameters, workgroup, private)


def _custom_groups(op: Op) -> list[tuple[Typed, ...]]:
    listed = brackets.groups(op.body, "(")[:1] if op.is_function else []
    parameters = typed_values(listed[0]) if listed else ()
    if not parameters and op.is_function and op.regions:
        parameters = op.regions[0][0].arguments
    # Attributions follow the parameters, so a function of either name is not taken for them.
    rest = op.body[op.body.find(")") :]
    lists = (brackets.group_after(rest, key) for key in ("workgroup", "private"))
    return [parameters, *(typed_values(each or "") for each in lists)]


def _generic_groups(op: Op, aliases: Aliases) -> list[tuple[Typed, ...]]:
    arguments = op.regions[0][0].arguments if op.regions else ()
    if op.name == "gpu.func":
        inputs = brackets.groups(aliases.attribute(op, "function_type") or "", "(")
        first = len(brackets.split(inputs[0])) if inputs else len(arguments)
    elif op.name == "gpu.launch":
        first = sum(argument.type == "index" for argument in arguments)
    else:
        return [arguments, (), ()]
    middle = first + (op.integer("workgroup_attributions") or 0)

    def attributed(values: tuple[Typed, ...], key: str) -> tuple[Typed, ...]:
        listed = brackets.split((aliases.attribute(op, key) or "")[1:-1]) + [""] * len(values)
        return tuple(Typed(v.name, v.type, a) for v, a in zip(values, listed, strict=False))

    return [
        arguments[:first] if op.is_function else (),
        attributed(arguments[first:middle], "workgroup_attrib_attrs"),
        attributed(arguments[middle:], "private_attrib_attrs"),
    ]


def global_of(op: Op, aliases: Aliases) -> Global | None:
    text = without_names(op.body)
    words = text if op.generic else text.partition("@")[0]
    if op.name == "memref.global":
        declared = " ".join("".join(brackets.split(text, ":")[1:2]).split())
        spelled, *valued = re.split(
            r"(?<=[>\w]) ?=(?: |(?=dense|unin))", declared.partition(" {")[0], maxsplit=1
        )
        type = aliases.type(attribute_in(text, "type") or spelled)
        value = attribute_in(text, "initial_value") or "".join(valued)
        space = type.space if isinstance(type, MemRef) else FLAT
        external = '"private"' not in words
        defined = bool(value) or attribute_in(text, "initial_value") is not None
    else:
        spelled = attribute_in(text, "global_type") or "".join(types_in(text)[-1:])
        type = aliases.type(spelled.partition(" {")[0])
        space = integer_in(attribute_in(text, "addr_space")) or FLAT
        linkage = attribute_in(text, "linkage") or "" if op.generic else words
        external = not re.search(r"\b(?:internal|private)\b", linkage)
        first = "".join(brackets.groups(text, "(")[:1])
        value = attribute_in(text, "value") or "" if op.generic else first
        defined = not external or bool(value) or any(op.children())
    if not op.symbol:
        return None
    is_fixed = re.search(r"(?<![\w.])constant\b", words) and "externally_initialized" not in text
    contents = cache(partial(_contents, op, aliases, type, aliases.expand(value)))
    return Global(
        op.symbol,
        type,
        space,
        positive(integer_in(attribute_in(text, "alignment"))),
        external,
        defined,
        references=tuple(each.symbol for each in op.children() if each.symbol),
        contents=contents if is_fixed and (value or any(op.children())) else None,
    )


def _contents(op: Op, aliases: Aliases, type: Type, value: str) -> Instr:
    decoder = aliases.derived(MlirDecoder)
    root = decoder.build(op)
    if not value:
        return root
    element = type
    while isinstance(element, Array | Vector | MemRef):
        element = element.element
    try:
        is_text = value.startswith('"')
        numbers = (
            tuple(unescape(value[1:-1])) if is_text else literals.mlir_elements(value, element)
        )
        decoded = Decoded(Constant(type, numbers))
    except UnreadableError as error:
        decoded = Decoded(None, (), str(error))
    constant = Instr(op, "arith.constant", row_of_op("arith.constant"), decoder, decoded)
    leave = Instr(op, "llvm.return", row_of_op("llvm.return"), decoder, Decoded(None))
    constant.results = leave.operands = (Variable("", constant),)
    root.regions = ((BasicBlock((), [constant, leave]),),)
    return root
