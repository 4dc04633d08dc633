"""Seeded kernels whose LDS addresses come from arbitrary integer arithmetic and control flow."""

import math
import random

LDS = "#gpu.address_space<workgroup>"
BLOCKS = ((128, 1, 1), (32, 4, 1), (8, 4, 3), (100, 1, 1))
WRAPPING = ("addi", "subi", "muli", "andi", "ori", "xori", "minsi", "maxsi", "minui", "maxui")
DIVIDING = ("divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi")
SHIFTING = ("shli", "shrsi", "shrui")
PREDICATES = ("ne", "slt", "sge", "ult", "ugt")


class RandomKernel:
    """It takes an output of one i32 per thread, and `%n`, an i32.

    A barrier follows every access and all that is loaded is stored, so LLVM can drop no access.
    """

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.block = self.random.choice(BLOCKS)
        self.n = self.random.randint(-1000, 1000)
        self.lines, self.count = [], 0
        self.tiles = [self._tile(name) for name in ("%a", "%b", "%view")]
        *static, (_, view_shape, view_type) = self.tiles
        view_offset = 16 * self.random.randrange(4)
        self.dynamic_bytes = view_offset + 4 * math.prod(view_shape)
        raw = f"memref<?xi8, {LDS}>"
        dynamic = self._emit(f"gpu.dynamic_shared_memory : {raw}")
        shift = self._constant(view_offset, "index")
        self.lines.append(f"%view = memref.view {dynamic}[{shift}][] : {raw} to {view_type}")
        ids = [self._emit(f"gpu.thread_id {axis}") for axis in "xyz"]
        self.thread = ids[0]
        self.values = ["%n", *(self._emit(f"arith.index_cast {i} : index to i32") for i in ids)]
        for tile in self.tiles:
            self._access(tile, "store")
            self._barrier()
            self._access(tile, "load")
            self._barrier()
        for _ in range(3):
            self._statement(self.random.choice(self.tiles))
        owned = ", ".join(f"{name}: {type_}" for name, _, type_ in static)
        sizes = ", ".join(map(str, self.block))
        body = "\n    ".join(self.lines)
        self.text = f"""gpu.module @m {{
  gpu.func @k(%out: memref<128xi32>, %n: i32) workgroup({owned})
      kernel attributes {{known_block_size = array<i32: {sizes}>}} {{
    {body}
    gpu.return
  }}
}}"""

    def _tile(self, name):
        shape = (self.random.randint(2, 9), self.random.randint(5, 33))
        return name, shape, f"memref<{shape[0]}x{shape[1]}xi32, {LDS}>"

    def _name(self):
        self.count += 1
        return f"%v{self.count}"

    def _emit(self, op):
        self.lines.append(f"{(name := self._name())} = {op}")
        return name

    def _constant(self, value, type_="i32"):
        return self._emit(f"arith.constant {value} : {type_}")

    def _barrier(self):
        self.lines.append("gpu.barrier")

    def _expression(self, depth):
        pick = self.random
        if depth == 0:
            return pick.choice(self.values)
        left = self._expression(depth - 1)
        match pick.randrange(6):
            case 0:
                op, right = pick.choice(DIVIDING), self._constant(pick.randint(2, 40))
            case 1:
                op, right = pick.choice(SHIFTING), self._constant(pick.randrange(31))
            case 2:
                other = self._expression(depth - 1)
                return self._emit(f"arith.select {self._condition()}, {left}, {other} : i32")
            case 3:
                op, right = pick.choice(WRAPPING), self._constant(pick.randint(-(2**31), 2**31 - 1))
            case _:
                op, right = pick.choice(WRAPPING), self._expression(depth - 1)
        return self._emit(f"arith.{op} {left}, {right} : i32")

    def _condition(self):
        a, b = self._expression(1), self._constant(self.random.randint(0, 60))
        return self._emit(f"arith.cmpi {self.random.choice(PREDICATES)}, {a}, {b} : i32")

    def _index_below(self, bound):
        # With %n mixed in, LLVM cannot know the address, and so cannot hoist the access.
        mixed = self._emit(f"arith.addi {self._expression(2)}, %n : i32")
        if self.random.random() < 0.7:
            reduced = self._emit(f"arith.remui {mixed}, {self._constant(bound)} : i32")
            return self._emit(f"arith.index_cast {reduced} : i32 to index")
        index = self._emit(f"arith.index_cast {mixed} : i32 to index")
        divisor, power = self.random.choice((1, 2, 8)), 1 << (bound.bit_length() - 1)
        formula = f"(d0 floordiv {divisor} + d1 * 3) mod {power}"
        return self._emit(
            f"affine.apply affine_map<(d0, d1) -> ({formula})>({index}, {self.thread})"
        )

    def _access(self, tile, kind):
        name, (rows, columns), type_ = tile
        lanes = self.random.choice((1, 2, 4))
        place = f"{name}[{self._index_below(rows)}, {self._index_below(columns - lanes + 1)}]"
        vector, output = f"vector<{lanes}xi32>", f"%out[{self.thread}] : memref<128xi32>"
        if kind == "store":
            data = self._emit(
                f"vector.broadcast {self._emit(f'memref.load {output}')} : i32 to {vector}"
            )
            self.lines.append(f"vector.store {data}, {place} : {type_}, {vector}")
        else:
            data = self._emit(f"vector.load {place} : {type_}, {vector}")
            total = self._emit(f"vector.reduction <add>, {data} : {vector} into i32")
            self.lines.append(f"memref.store {total}, {output}")

    def _statement(self, tile):
        """An access in a divergent branch, perhaps in a loop."""
        looped = self.random.random() < 0.5
        if looped:
            low, high, step = (
                self._constant(self.random.randint(*r)) for r in ((-2, 0), (1, 3), (1, 2))
            )
            self.values.append(self._name())
            self.lines.append(f"scf.for {self.values[-1]} = {low} to {high} step {step} : i32 {{")
        self.lines.append(f"scf.if {self._condition()} {{")
        self._access(tile, self.random.choice(("load", "store")))
        self.lines.append("}")
        self._barrier()
        if looped:
            self.lines.append("}")
            self.values.pop()
