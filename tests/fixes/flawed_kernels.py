"""Seeded kernels with a flaw that ldsx may fix, whose indices follow %n and the workgroup.

Each stays inside its buffers for every %n up to `LARGEST_N`, though not always inside a row.
"""

import random
import re

THREADS, WORKGROUPS, COLUMNS, PHASES, LARGEST_N = 128, 3, 32, 3, 300
OUTPUT_SHAPE = (WORKGROUPS, PHASES, THREADS)
OUTPUT = "memref<{}x{}x{}xi32>".format(*OUTPUT_SHAPE)
ENOUGH_DYNAMIC = 8192
LDS = "#gpu.address_space<workgroup>"

FLAWS = ("conflict", "race", "conflict", "size", "conflict", "divergence", "conflict")

# Over (t, b, n). With the samples, b = 0 and n = 512, all of them look harmless.
ALIGNED = ("0", "8", "(b mod 8) * 4", "(n mod 4) * 8", "(t floordiv 64) * 4")
UNALIGNED = ("b mod 4", "n mod 4", "(n mod 2) * 3 + 8", "((n + b) mod 16)")
PAST_THE_ROW = ("(b mod 2) * 32", "(n mod 2) * 36", "(t mod 2) * 32", "(n mod 2) * 30")
UNIFORM = ("n + 1", "b + 1", "(n + b + 1) mod 2")
DIVERGENT = ("t + n - 100", "t + 1 - 64 * (b mod 2)", "t + 1 - 64 * (n mod 2)")


class FlawedKernel:
    """`text` has the flaw. `reference` has the barriers and the dynamic size that it lacks."""

    def __init__(self, seed):
        self.random, self.lines, self.count = random.Random(seed), [], 0
        self.rows = THREADS + 1
        self.tile = f"memref<{self.rows}x{COLUMNS}xi32, {LDS}>"
        self.buffers, self.given = [], ENOUGH_DYNAMIC
        self.flaw, self.racy_phases = FLAWS[seed % len(FLAWS)], []
        getattr(self, f"_{self.flaw}")()
        self._exchange("%last", 2, "gpu.barrier")
        self.reference = self._module(ENOUGH_DYNAMIC).replace("// MISSING", "gpu.barrier")
        self.text = self._module(self.given)
        self.pins = self.random.choice([(), (), (("n", 512),), (("n", 128), ("block_id.x", 0))])

    def _module(self, dynamic):
        body = "\n      ".join(self.lines)
        numbers = sorted({*re.findall(r"%c(\d+)", body)}, key=int)
        constants = "\n      ".join(f"%c{n} = arith.constant {n} : index" for n in numbers)
        return f"""module attributes {{gpu.container_module}} {{
  gpu.module @m [#rocdl.target<chip = "gfx942">] {{
    gpu.func @k(%out: {OUTPUT}, %count: i32) workgroup({", ".join(self.buffers)}) kernel {{
      {constants}
      %t = gpu.thread_id x
      %b = gpu.block_id x
      %n = arith.index_cast %count : i32 to index
      {body}
      gpu.return
    }}
  }}
  func.func @main(%out: {OUTPUT}, %count: i32, %groups: index) {{
    %one = arith.constant 1 : index
    %threads = arith.constant {THREADS} : index
    %bytes = arith.constant {dynamic} : i32
    gpu.launch_func @m::@k blocks in (%groups, %one, %one) threads in (%threads, %one, %one)
        dynamic_shared_memory_size %bytes args(%out : {OUTPUT}, %count : i32)
    return
  }}
}}
"""

    def _emit(self, op):
        self.count += 1
        self.lines.append(f"%v{self.count} = {op}")
        return f"%v{self.count}"

    def _index(self, formula, j="%c0"):
        return self._emit(f"affine.apply affine_map<(t, b, n, j) -> ({formula})>(%t, %b, %n, {j})")

    def _datum(self, formula, j="%c0"):
        return self._emit(f"arith.index_cast {self._index(formula, j)} : index to i32")

    def _if_positive(self, formula):
        flag = self._emit(f"arith.cmpi sgt, {self._index(formula)}, %c0 : index")
        self.lines.append(f"scf.if {flag} {{")

    def _result(self, value, phase):
        self.lines.append(f"memref.store {value}, %out[%b, %c{phase}, %t] : {OUTPUT}")

    def _conflict(self):
        """Each thread fills a row, and then reads from another."""
        pick, width = self.random, self.random.choice((1, 2, 4, 4))
        vector = f"vector<{width}xi32>"
        self.buffers.append(f"%tile: {self.tile}")
        for row in ("t", "t + 1"):
            self.lines.append(f"scf.for %j = %c0 to %c{COLUMNS} step %c{width} {{")
            items = [self._datum(f"({row}) * 64 + j + {k}", "%j") for k in range(width)]
            data = self._emit(f"vector.from_elements {', '.join(items)} : {vector}")
            place = f"%tile[{self._index(row)}, %j]"
            self.lines += [f"vector.store {data}, {place} : {self.tile}, {vector}", "}"]
            self.lines.append("gpu.barrier")
        for phase in range(2):
            column = pick.choice(pick.choice((ALIGNED, ALIGNED, UNALIGNED, PAST_THE_ROW)))
            if guarded := phase and pick.random() < 0.5:
                self._if_positive(pick.choice(("100 - n", "b")))
            if pick.random() < 0.5:  # a choice hides the dependence from the address
                flag = self._emit(f"arith.cmpi eq, {pick.choice(('%b, %c0', '%n, %c512'))} : index")
                index = self._emit(f"arith.select {flag}, %c0, {self._index(column)} : index")
            else:
                index = self._index(column)
            place = f"%tile[{self._index('127 - t')}, {index}]"
            data = self._emit(f"vector.load {place} : {self.tile}, {vector}")
            self._result(self._emit(f"vector.reduction <add>, {data} : {vector} into i32"), phase)
            self.lines += ["}"] * bool(guarded)

    def _exchange(self, name, phase, barrier, j="%c0"):
        """Each thread reads what a thread of the other wave wrote."""
        type = f"memref<{THREADS}xi32, {LDS}>"
        self.buffers.append(f"{name}: {type}")
        self.lines += [f"memref.store {self._datum('t + n + j', j)}, {name}[%t] : {type}", barrier]
        value = self._emit(f"memref.load {name}[{self._index('127 - t')}] : {type}")
        old = self._emit(f"memref.load %out[%b, %c{phase}, %t] : {OUTPUT}")
        self._result(self._emit(f"arith.addi {old}, {value} : i32"), phase)

    def _race(self):
        if self.random.random() < 0.5:  # one trip with the samples, and several with others
            trips = self._index(self.random.choice(("b + 1", "n mod 4 + 1")))
            self.lines.append(f"scf.for %j = %c0 to {trips} step %c1 {{")
            self._exchange("%s", 0, "// MISSING", "%j")
            self.lines += ["// MISSING", "}"]
        else:
            self._if_positive(self.random.choice(UNIFORM))
            self._exchange("%s", 0, "// MISSING")
            self.lines.append("}")

    def _divergence(self):
        """A barrier in here would, for some inputs, meet the last exchange's, and spoil that."""
        self._if_positive(self.random.choice(DIVERGENT))
        self._exchange("%s", 0, "")
        self.lines.append("}")
        self.racy_phases = [0]

    def _size(self):
        pick, raw = self.random, f"memref<?xi8, {LDS}>"
        self.given = pick.choice((0, 0, THREADS))
        length = pick.choice(
            ("128 * (n floordiv 64 + 1)", "128 * (b mod 3 + 1)", "128 + (n mod 2) * 128")
        )
        size, view = self._index(length), f"memref<?xi32, {LDS}>"
        self.lines.append(f"%raw = gpu.dynamic_shared_memory : {raw}")
        self.lines.append(f"%view = memref.view %raw[%c0][{size}] : {raw} to {view}")
        self.lines.append(f"scf.for %j = %c0 to {size} step %c{THREADS} {{")
        own = self._index("j + t", "%j")
        self.lines += [f"memref.store {self._datum('j + t', '%j')}, %view[{own}] : {view}", "}"]
        self.lines.append("gpu.barrier")
        flag = self._emit("arith.cmpi eq, %n, %c512 : index")
        index = self._emit(f"arith.select {flag}, %t, {self._index(f'{length} - 1 - t')} : index")
        self._result(self._emit(f"memref.load %view[{index}] : {view}"), 0)
