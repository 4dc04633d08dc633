"""A FlyDSL kernel whose threads read each other's words with no barrier."""

import flydsl.compiler as flyc
import flydsl.expr as fx


@flyc.kernel(known_block_size=[256, 1, 1])
def rotate(source: fx.Pointer, result: fx.Pointer):
    t = fx.Int32(fx.thread_idx.x)
    table = fx.SharedAllocator(static=True).allocate(fx.Array[fx.Float32, 256]).peek()
    table[t] = source[t]
    result[t] = table[(t + 100) % 256]


@flyc.jit
def launch(source: fx.Pointer, result: fx.Pointer):
    rotate(source, result).launch(grid=(1, 1, 1), block=(256, 1, 1))


pointer = flyc.from_c_void_p(fx.Float32, 0)
launch(pointer, pointer)
