"""The dialects of single compilers: IREE, flang, Triton and FlyDSL."""

from __future__ import annotations

import re

from ldsx.ir.dialects.gpu import WORKGROUP_FENCE, launch
from ldsx.ir.dialects.memrefs import alignment, swizzle_hint
from ldsx.ir.dialects.shared import always, produces, query
from ldsx.ir.form import Form
from ldsx.ir.payloads import Allocation, Barrier, Binding, Position, Produces
from ldsx.ir.rows import Row
from ldsx.syntax import brackets
from ldsx.syntax.types import Opaque, size_of

_TRITON = "Triton has not placed its LDS yet, so none of its accesses is followed"
_FLYDSL = (
    "FlyDSL has not placed its LDS yet: open a stage after convert-fly-to-rocdl "
    "(FLYDSL_DUMP_IR=1 writes them)"
)
_TENSORS = "this function still works on tensors: open a dump from after bufferization"


def _binding(form: Form) -> Binding:
    number = re.search(r"\bbinding(?:\(| = )(\d{1,9})", form.text)
    return Binding(int(number[1]) if number else None, form.type(-1))


def _fortran_shared(form: Form) -> Allocation:
    spelled = form.attribute("in_type") or re.sub(r"^\[[^\]]*\]", "", form.text)
    type = form.read_type("".join(brackets.split(spelled.partition(" {")[0])[:1]))
    name = (form.attribute("bindc_name") or "").strip('"') or None
    return Allocation("static" if size_of(type) else "dynamic", type, alignment(form), name)


def _component(form: Form) -> Position:
    """Only the x, y and z of a `dim3` are followed."""
    axis = re.search(r'(?:,\s*|\{")([xyz])(?:"\})?\s*:.*dim3', form.text)
    return Position(("xyz".index(axis[1]),) if axis else (), form.type(-1))


def _fly_pointer(form: Form) -> Allocation:
    return Allocation("static" if "shared" in form.expand(form.text) else "elsewhere", Opaque(""))


ROWS = (
    Row("hal.interface.workgroup.id", "query", query("block_id"), flags="dimension upper_bound"),
    Row("hal.interface.workgroup.size", "query", query("block_dim"), flags="dimension upper_bound"),
    Row("hal.interface.workgroup.count", "query", query("grid_dim"), flags="dimension upper_bound"),
    Row("hal.interface.constant.load", "launch_constant", produces, flags=None),
    Row("hal.interface.binding.subspan", "opaque_value", _binding, flags=None),
    Row(
        "iree_codegen.index_hint util.assume.int util.optimization_barrier",
        "identity",
        taint="carried",
        flags=None,
    ),
    Row("iree_codegen.swizzle_hint", "swizzle", swizzle_hint, "unknown", flags=None),
    Row(
        "bufferization.alloc_tensor iree_tensor_ext.dispatch.tensor.load flow.dispatch.tensor.load"
        " iree_tensor_ext.dispatch.tensor.store flow.dispatch.tensor.store"
        " iree_codegen.load_from_buffer iree_codegen.store_to_buffer",
        "unknown",
        effect="unknown",
        flags=None,
        stage=_TENSORS,
    ),
    Row(
        "tt.func ttg.local_alloc triton_gpu.local_alloc",
        "unknown",
        effect="unknown",
        flags=None,
        stage=_TRITON,
    ),
    Row(
        "ttg.barrier ttg.local_barrier",
        "barrier",
        always(Barrier(WORKGROUP_FENCE, convergent=True)),
        "orders",
        flags=None,
    ),
    Row(
        "fly.make_ptr fly.get_dyn_shared",
        "unknown",
        _fly_pointer,
        "unknown",
        flags=None,
        stage=_FLYDSL,
    ),
    Row("cuf.kernel_launch", "launch", launch, "control", flags=None),
    Row("cuf.shared_memory", "allocate", _fortran_shared, "allocates", flags=None),
    Row("fir.alloca", "allocate", always(Allocation("local", Opaque(""))), "allocates", flags=None),
    Row("fir.address_of", "address_of", always(Produces(Opaque(""))), flags=None),
    Row("fir.coordinate_of", "fortran_component", _component, "unknown", flags=None),
    Row("fir.declare fir.embox", "identity", effect="unknown", flags=None),
    Row("hlfir.declare", "fortran_declare", effect="unknown", flags=None),
    Row("hlfir.designate", "fortran_designate", _component, "unknown", flags=None),
    Row("fir.shape", "fortran_shape", always(Position((1,))), flags=None),
    Row("fir.shape_shift", "fortran_shape", always(Position(())), flags=None),
    Row("fir.array_coor", "fortran_element", _component, "unknown", flags=None),
)
