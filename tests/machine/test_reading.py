"""Assembly opens like any other text, however it is written."""

import random
import subprocess

import pytest

from ldsx import Document, LdsxError, Options
from ldsx.syntax.amdgcn.expressions import evaluate
from ldsx.syntax.name_lookup import names_of
from tests.machine import programs
from tests.machine.texts import addresses, faults, kernel, opened, verdict
from tests.sources import hip, piped
from tests.support import llvm_tool

RACE = """
  v_lshlrev_b32 v1, 2, v0
  ds_write_b32 v1, v0 offset:8
  v_xor_b32 v1, 256, v1
  ds_read_b32 v2, v1 offset:8
"""


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text.rstrip(),
        lambda text: text.replace("  v_", "\tv_").replace("_b32 ", "_b32\t"),
        lambda text: text.replace("v1, ", "v[1] "),
        lambda text: text.replace("ds_write_b32", "DS_WRITE_B32"),
        lambda text: text.replace("offset:8", "offset:2 * (1 + 3) // é %x = add"),
        lambda text: text.replace(" offset:8", ", /* ; */ offset:8 ; more"),
        lambda text: text.replace("offset:8", "offset:PAD").replace(".text", "PAD = 1 << 3"),
        lambda text: text.replace("v1", "v[at+1]") + ".set at, 0\n",
    ],
)
def test_spellings_give_the_same_result(respell):
    plain, other = opened(RACE), Document(respell(kernel(RACE)), "k.s")
    assert faults(other) == faults(plain) == [("race", 7)]
    assert addresses(other) == addresses(plain)


def test_expressions_have_the_assemblers_values():
    chance = random.Random(1)
    signs = "+ - * / % << >> | & ^ == != < >= && ||".split()

    def expression():
        terms = [
            chance.choice(["", "", "-", "~"]) + chance.choice(["3", "0x1f", "010", "(2+5)"])
            for _ in range(4)
        ]
        return "".join(f"{term} {chance.choice(signs)} " for term in terms) + "5"

    texts = [each for each in (expression() for _ in range(300)) if "< -" not in each and "> -" not in each and "< ~" not in each and "> ~" not in each]  # fmt: skip
    texts = [each for each in texts if evaluate(each) is not None]
    printed = piped("llvm-mc", "".join(f".quad {each}\n" for each in texts), "-triple=amdgcn")
    values = [int(line.split()[1]) for line in printed.splitlines() if ".quad" in line]
    assert len(values) > 150 and list(map(evaluate, texts)) == values


@pytest.mark.parametrize("chip", ["gfx942", "gfx1201"])
def test_a_disassembly_stores_where_its_assembly_does(chip, tmp_path):
    program = programs.Program(5, calls=False)
    text = programs.assembly(program.source("k"), chip, "-O2")
    flags = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={chip}", "-filetype=obj"]
    piped("llvm-mc", text, *flags, "-o", tmp_path / "k.o")
    dump = [llvm_tool("llvm-objdump"), "-D", "-j", ".text", "-j", ".rodata", tmp_path / "k.o"]
    listing = subprocess.run(dump, capture_output=True, text=True, check=True).stdout
    assert "s_cbranch" in listing
    # With no metadata, an argument is known by its offset.
    pins = tuple((f"kernarg.{4 * n}", value) for n, value in enumerate(programs.ARGUMENTS.values()))
    document = Document(listing, "k.txt", Options(block=programs.BLOCK, values=pins))
    assert programs.traced(document.analysis("k")) == program.expected()


def test_metadata_gives_the_sizes_and_names_the_arguments():
    arguments = "      - {.name: out, .offset: 0, .size: 8, .value_kind: global_buffer}\n      - .offset: 8\n        .size: 4\n        .value_kind: by_value"
    code = (
        "s_load_dword s4, s[0:1], 8\ns_waitcnt lgkmcnt(0)\nv_add_u32 v1, s4, v0\nds_write_b8 v1, v0"
    )
    document = opened(code, arguments=arguments, static=300, threads=64, chip="gfx950")
    found = document.map()
    assert (found.target, found.block, found.static_bytes, found.dynamic) == (
        "gfx950",
        (64, 1, 1),
        300,
        None,
    )
    assert [each.name for each in document.kernel().parameters] == ["out", "arg1"]
    assert "%arg1" in found.accesses[0].reason
    pinned = document.with_options(Options(values=(("arg1", 237),)))
    assert faults(pinned) == [("out-of-bounds", 7)]
    with pytest.raises(LdsxError, match="no %arg2"):
        document.with_options(Options(values=(("arg2", 1),))).check()


def test_bytes_past_the_static_size_are_dynamic():
    code = "v_lshlrev_b32 v1, 2, v0\nds_write_b32 v1, v0\nds_write_b32 v1, v0 offset:512"
    unsized = opened(code, static=512)
    assert (unsized.map().dynamic.offset, unsized.map().total_bytes) == (512, None)
    assert unsized.check().kernels[0].requires == ("dynamic LDS >= 512",)
    for size, codes in (512, []), (508, ["dynamic-size-too-small"]), (0, ["out-of-bounds"]):
        assert [
            each for each, _ in faults(opened(code, Options(dynamic=size), static=512))
        ] == codes


def test_loc_gives_the_origin_and_its_callers():
    places = (
        '.file 1 "/src" "a.py"\n.file 2 "/lib" "std.py"\n.loc 2 7 3 ; std.py:7:3 @[ a.py:20:5 ]\n'
    )
    origin = opened(places + RACE).map().accesses[0].origin
    frames = [(each.file, each.line, each.column) for each in (origin, *origin.callers)]
    assert frames == [("/lib/std.py", 7, 3), ("/src/a.py", 20, 5)]


def test_the_chip_that_llc_names_by_default_is_not_believed():
    text = kernel("global_load_dword v1, v0, s[0:1]", "gfx700", descriptor=".amdhsa_accum_offset 4")
    found = Document(text).map()
    assert (found.target, found.target_assumed) == ("gfx942", True)


def test_a_fragment_is_checked_but_never_whole():
    document = Document(RACE, "k.s", Options(block=(128, 1, 1)))
    assert faults(document) == [("race", 5)]
    assert verdict(Document("ds_write_b8 v0, v0\ns_endpgm")) == "incomplete"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (kernel("s_branch .Lnowhere"), "there is no label '.Lnowhere'"),
        (kernel("").replace("k:\n", "j:\n"), "the kernel 'k' has no code"),
        (kernel("").replace(".end_amdgpu_metadata", ""), "has no '.end_amdgpu_metadata'"),
    ],
)
def test_broken_text_is_a_syntax_error(text, message):
    assert message in Document(text).syntax_errors[0].message


def test_source_code_that_quotes_assembly_is_not_assembly():
    with pytest.raises(LdsxError, match="Python source"):
        Document('import os\nCODE = """\n  s_waitcnt lgkmcnt(0)\n"""\n')


def test_labels_have_definitions_and_references():
    document = opened("s_branch .Lon\n.Lon:\ns_cbranch_scc1 .Lon ; not .Lon")
    names = names_of(document.tree)
    name = names.at(document.text.index(".Lon"))
    assert document.tree.position(names.definition(name).name.start) == (5, 1)
    assert len(names.references(name)) == 3


@pytest.mark.parametrize(("index", "block"), [("T", (256, 1, 1)), ("16 * y + T", (16, 16, 1))])
def test_the_assumed_block_has_rows_if_lds_depends_on_them(index, block):
    source = f"""KERNEL k(int *out) {{
      __shared__ int s[256];
      int y = __builtin_amdgcn_workitem_id_y();
      s[{index}] = y; sync(); out[y] = s[255 - ({index})];
    }}"""
    document = Document(hip(source, "-O2", form="-S"), "k.s")
    assert (document.kernel().block, verdict(document)) == (block, "proved")
