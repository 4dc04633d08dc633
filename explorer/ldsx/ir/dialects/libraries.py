"""Functions of the HIP, OpenCL and CUDA device libraries, each named `library.` and its symbol."""

from __future__ import annotations

from ldsx.ir.dialects.gpu import WORKGROUP_FENCE
from ldsx.ir.dialects.memory import access_row, called_atomic, through_pointer
from ldsx.ir.dialects.shared import Decode, always, computes, converts, operands
from ldsx.ir.form import Form
from ldsx.ir.payloads import Assembly, Barrier, Query, Vote
from ldsx.ir.rows import Row

IDS = {
    "local_id": "thread_id",
    "local_size": "block_dim",
    "enqueued_local_size": "block_dim",
    "group_id": "block_id",
    "num_groups": "grid_dim",
    "global_id": "global_id",
    "global_size": "global_size",
    "global_offset": "global_offset",
}
_WITHOUT_AXIS = {
    "__ockl_get_local_linear_id _Z19get_local_linear_idv": "linear_id",
    "__ockl_lane_u32 _Z22get_sub_group_local_idv": "lane_id",
    "_Z16get_sub_group_idv": "subgroup_id",
    "_Z22get_max_sub_group_sizev": "subgroup_size",
    "_Z18get_sub_group_sizev": "own_subgroup_size",
    "_Z18get_num_sub_groupsv _Z27get_enqueued_num_sub_groupsv": "num_subgroups",
}
# A function, then its name in AMD's library, in NVIDIA's and in OpenCL; `-` where there is none.
_SIGNLESS = """
    ctpop popcount popc(?:ll)? popcount, ctlz clz clz(?:ll)? clz, cttz ctz - ctz,
    bitreverse bitrev brev(?:ll)? -, ffs - ffs(?:ll)? -, fshr bitalign - -,
    rotl - - rotate
"""
_SIGNED = """
    mul24 mul24 mul24 mul24, mad24 - - mad24, mulhi mul_hi mul(?:64)?hi mul_hi, min - min min,
    max - max max, clamp - - clamp, add.sat add_sat - add_sat, sub.sat sub_sat - sub_sat,
    bfe bfe - -, hadd - hadd hadd, rhadd - rhadd rhadd, absdiff - - abs_diff
"""
_FLOAT = """
    fabs floor ceil trunc rint round sqrt copysign fma fmin:minnum fmax:maxnum fmod:frem log2 exp2
    min:minnum max:maxnum
"""
# How NVIDIA's library and OpenCL end the name of a conversion that rounds so.
_ROUNDINGS = {
    "trunc": ("rz", "(?:_rtz)?"),
    "floor": ("rd", "_rtn"),
    "ceil": ("ru", "_rtp"),
    "rint": ("rn", "_rte"),
}
_ATOMICS = {
    "xchg": "xchg|exchange",
    "cmpxchg": "cmpxchg",
    "update": "(?:fetch_)?(?:add|sub|inc|dec|min|max|and|or|xor)",
}
_VECTOR = r"(?:Dv\d+_)?"
_MATH = (
    r"(?:native_|half_|fast_)?(?:a?(?:sin|cos|tan)(?:h|pi)?|atan2(?:pi)?|exp(?:2|10|m1)?"
    r"|log(?:2|10|1p|b)?|pow[nri]?|rootn|r?sqrt|r?cbrt|erfc?(?:x|inv)?|r?hypot|recip|rcp|divide"
    r"|fdivide|mad|ldexp|scalbn|ilogb|[lt]gamma|[ijy][01n]|n(?:orm)?cdf(?:inv)?|fdim|remainder"
    r"|nextafter|nearbyint|l?l?rint|l?l?round|is(?:nan|inf|finite|normal)d?|signbitd?|min|max"
    r"|fmin|fmax|fabs|floor|ceil|trunc|fma|fmod|copysign|(?:min|max)mag|clamp|saturate|mix"
    r"|(?:smooth)?step|sign|degrees|radians)"
)
_ACROSS_ELEMENTS = "cross|(?:fast_)?normalize|any|all|shuffle2?"
_TWO_RESULTS = "sincos(?:pi)?|frexp|modf|fract|remquo|lgamma_r"
_VALUES = r"(?:[acsilhtjmfd]|Dh|Dv\d+_|S\d*_)+"
"""Mangled parameters of which none is a pointer."""
_SIGNS = {"s": ("i", "", "[acsil]"), "u": ("u", "u", "[htjm]")}
"""How AMD's suffix, NVIDIA's prefix and a mangled type say that an integer is signed."""


def _named(*patterns: str) -> str:
    return " ".join(rf"library\.{each}" for each in patterns)


def _mangled(name: str, types: str) -> str:
    return rf"_Z\d+(?:{name}){types}"


def _id(what: str) -> Decode:
    return lambda form: Query(what, operands(form, 0, 1)[0])


def _opencl_copy(form: Form) -> Assembly:
    from ldsx.ir.engines.opencl import decode

    return decode(form)


def _integer(function: str, names: list[str], suffix: str, prefix: str, types: str) -> Row:
    amd, nvidia, opencl = names
    spelled = _named(
        rf"__ockl_{amd}_{suffix}\d+",
        f"__nv_{prefix}{nvidia}",
        _mangled(opencl, f"{_VECTOR}{types}(?:{types}|S_)*"),
    )
    return Row(spelled, "integer", computes(function), taint="elementwise", flags=None)


def _conversions(sign: str) -> list[Row]:
    """To an integer that has this sign, from a float; and to anything, from such an integer."""
    _, prefix, types = _SIGNS[sign]
    whole = _mangled(r"convert_[a-z]+\d*", _VECTOR + types)
    rows = [Row(_named(whole), "convert", converts(sign == "s"), taint="elementwise", flags=None)]
    for rounding, (nvidia, opencl) in _ROUNDINGS.items():
        names = _named(
            f"__nv_(?:float|double)2{prefix}(?:int|ll)_{nvidia}",
            _mangled(rf"convert_{prefix}(?:char|short|int|long)\d*{opencl}", _VECTOR + "[fd]"),
        )
        decode = converts(sign == "s", rounding)
        rows.append(Row(names, "convert", decode, taint="elementwise", flags=None))
    return rows


def _atomic(functions: str) -> str:
    """OpenCL 1's take a volatile pointer to an integer, and OpenCL 2's one to an atomic type."""
    pointer = r"P(?:U3AS[13]V[ijlm]+|(?:U3AS[13])?VU7_Atomic\w+)"
    return _named(_mangled(f"atom(?:ic)?_(?:{functions})(?:_explicit)?", pointer))


def _entries(table: str) -> list[list[str]]:
    return [entry.split() for entry in table.split(",")]


_UNLISTED = Row(
    _named(r"__(?:ocml|nv|ockl_(?!wg|grid|gws|multi_grid|barrier))\w+"),
    "unknown",
    effect="unknown",
    flags=None,
)
_WORKGROUP_REDUCTION = Row(
    _named(r"__ockl_wgred_(?:add|and|or)_i32"),
    "barrier",
    always(Barrier(WORKGROUP_FENCE, convergent=True)),
    "orders",
    "workgroup",
    flags=None,
)
UNLESS_DEFINED = (_WORKGROUP_REDUCTION, _UNLISTED)
"""A body says more than these: the first has LDS of its own, and the last goes by a prefix."""

ROWS = (
    *(
        Row(
            f"library.__ockl_get_{name} library._Z{len(name) + 4}get_{name}j",
            "query",
            _id(what),
            flags=None,
        )
        for name, what in IDS.items()
    ),
    *(
        Row(
            " ".join(f"library.{name}" for name in names.split()),
            "query",
            always(Query(what)),
            flags=None,
        )
        for names, what in _WITHOUT_AXIS.items()
    ),
    Row(
        _named(_mangled("barrier|work_group_barrier", r"j\w*")),
        "barrier",
        always(Barrier(WORKGROUP_FENCE, convergent=True)),
        "orders",
        flags=None,
    ),
    Row(
        _named(_mangled("(?:read_|write_)?mem_fence", "j")),
        "fence",
        always(WORKGROUP_FENCE),
        "orders",
        flags=None,
    ),
    Row(
        _named(_mangled("async_work_group(?:_strided)?_copy|wait_group_events", r"\w+")),
        "engine",
        _opencl_copy,
        "orders",
        "dropped",
        None,
    ),
    Row("library._Z17sub_group_barrierj", "nothing", effect="inert", flags=None),
    Row(
        "library.__ockl_activelane_u32",
        "ballot",
        lambda form: Vote("rank", form.type(-1)),
        flags=None,
    ),
    *(
        access_row(_atomic(names), "atomic", 0, called_atomic(operation), None)
        for operation, names in _ATOMICS.items()
    ),
    access_row(_atomic("load"), "load", 0, called_atomic(None), None),
    access_row(_atomic("store"), "store", 0, called_atomic(None), None),
    access_row(_atomic("init"), "store", 0, lambda f: through_pointer(f, f.type(1)), None),
    *(row for sign in _SIGNS for row in _conversions(sign)),
    *(
        Row(_named(_mangled(name, types)), "integer", computes(function), flags=None)
        for function, name, types in (
            ("select", "select", "[acsilhtjm]{3}"),
            ("select.msb", "select", r"Dv\d+_[acsilhtjm]S_(?:S_|Dv\d+_\w)"),
            ("bitselect", "bitselect", rf"{_VECTOR}[acsilhtjm](?:[acsilhtjm]|S_)+"),
        )
    ),
    *(
        _integer(function, names, "[iu]", "", "[acsilhtjm]")
        for function, *names in _entries(_SIGNLESS)
    ),
    *(
        _integer(sign + function, names, *spellings)
        for function, *names in _entries(_SIGNED)
        for sign, spellings in _SIGNS.items()
    ),
    _integer("abs", ["-", "(?:ll)?abs", "abs"], *_SIGNS["s"]),
    *(
        Row(
            _named(rf"__ocml_{name}_f\d+", f"__nv_{name}f?", _mangled(name, "[fd]+")),
            "float",
            computes(function or name),
            taint="elementwise",
            flags=None,
        )
        for name, _, function in (each.partition(":") for each in _FLOAT.split())
    ),
    Row(
        _named(
            rf"__ocml_{_MATH}_2?f\d+",
            r"__ocml_(?:add|sub|mul|div|fma|sqrt|cvt)_?rt[enpz](?:_[fsu]\d+)+",
            rf"__nv_{_MATH}f?",
            r"__nv_(?:[a-z]+2[a-z]+|[fd](?:add|sub|mul|div|rcp|r?sqrt|maf?))_r[nzud]",
            r"__nv_[a-z]+_as_[a-z]+",
            _mangled(_MATH, _VALUES),
            _mangled(r"convert_[a-z]+\d*(?:_sat)?(?:_rt[enpz])?", _VALUES),
        ),
        "opaque_value",
        taint="elementwise",
        flags=None,
    ),
    Row(
        _named(
            r"__ockl_[fsu]dot\d",
            r"__ocml_r?len\d_f\d+",
            _mangled("dot|(?:fast_)?(?:length|distance)", _VALUES),
        ),
        "opaque_value",
        taint="reduced",
        flags=None,
    ),
    Row(_named(_mangled(_ACROSS_ELEMENTS, _VALUES)), "opaque_value", flags=None),
    Row(
        _named(r"__ockl_wf(?:(?:red|scan)_[a-z]+|bcast|any|all|same)_[fiu]\d+"),
        "opaque_value",
        taint="lanes",
        flags=None,
    ),
    # These reach only the memory that they are given, and synchronise nothing.
    Row(
        _named(
            rf"__ocml_(?:{_TWO_RESULTS})_2?f\d+",
            rf"__nv_(?:fast_)?(?:{_TWO_RESULTS})f?",
            _mangled(rf"{_TWO_RESULTS}|v(?:load|store)(?:a?_half)?\d*(?:_rt[enpz])?", r"\w*P\w+"),
            _mangled("(?:bit)?select|upsample|mad_(?:hi|sat)|abs", _VALUES),
            r"__ockl_(?:f?printf_\w+|hostcall_\w+|dm_(?:de)?alloc)",
            r"_?_?v?printf\w*",
            "malloc",
            "free",
        ),
        "unknown",
        effect="unknown",
        flags=None,
    ),
    *UNLESS_DEFINED,
)
