// Every kind of memref view, each accessed once.
#lds = #gpu.address_space<workgroup>
gpu.module @m [#rocdl.target<chip = "gfx942">] {
  memref.global "private" @table : memref<8x16xi16, #lds> = uninitialized {alignment = 32 : i64}
  gpu.func @views(%in: memref<64xf32>, %out: memref<64xf32>, %half: memref<64xi16>)
      workgroup(%a: memref<4x8x20xf32, #lds>, %arena: memref<2048xi8, #lds>)
      kernel attributes {known_block_size = array<i32: 8, 4, 2>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %c9 = arith.constant 9 : index
    %c512 = arith.constant 512 : index
    %x = gpu.thread_id x
    %y = gpu.thread_id y
    %z = gpu.thread_id z
    %t = affine.linearize_index [%z, %y, %x] by (2, 4, 8) : index
    %v = memref.load %in[%t] : memref<64xf32>
    %plane = memref.subview %a[%z, 1, %c3] [1, 4, 8] [1, 1, 2] : memref<4x8x20xf32, #lds> to memref<4x8xf32, strided<[20, 2], offset: ?>, #lds>
    memref.store %v, %plane[%y, %x] : memref<4x8xf32, strided<[20, 2], offset: ?>, #lds>
    %column = memref.subview %a[0, %x, 19] [4, 1, 1] [1, 1, 1] : memref<4x8x20xf32, #lds> to memref<4x1xf32, strided<[160, 1], offset: ?>, #lds>
    memref.store %v, %column[%y, %c0] : memref<4x1xf32, strided<[160, 1], offset: ?>, #lds>
    %rows = memref.view %arena[%c512][%c9] : memref<2048xi8, #lds> to memref<8x?xf32, #lds>
    memref.store %v, %rows[%x, %y] : memref<8x?xf32, #lds>
    %table = memref.get_global @table : memref<8x16xi16, #lds>
    %h = memref.load %half[%t] : memref<64xi16>
    memref.store %h, %table[%x, %y] : memref<8x16xi16, #lds>
    gpu.barrier
    %flat = memref.collapse_shape %a [[0, 1], [2]] : memref<4x8x20xf32, #lds> into memref<32x20xf32, #lds>
    %wide = memref.expand_shape %flat [[0], [1, 2]] output_shape [32, 5, 4] : memref<32x20xf32, #lds> into memref<32x5x4xf32, #lds>
    %p = memref.load %wide[%x, %y, %z] : memref<32x5x4xf32, #lds>
    %turned = memref.transpose %flat (i, j) -> (j, i) : memref<32x20xf32, #lds> to memref<20x32xf32, strided<[1, 20]>, #lds>
    %q = memref.load %turned[%x, %y] : memref<20x32xf32, strided<[1, 20]>, #lds>
    %recast = memref.reinterpret_cast %a to offset: [%z], sizes: [8, 4], strides: [%c9, 2] : memref<4x8x20xf32, #lds> to memref<8x4xf32, strided<[?, 2], offset: ?>, #lds>
    %r = memref.load %recast[%x, %y] : memref<8x4xf32, strided<[?, 2], offset: ?>, #lds>
    %columns = memref.dim %rows, %c1 : memref<8x?xf32, #lds>
    %last = arith.subi %columns, %c1 : index
    %s = memref.load %rows[%x, %last] : memref<8x?xf32, #lds>
    %g = memref.load %table[%y, %x] : memref<8x16xi16, #lds>
    memref.store %g, %half[%t] : memref<64xi16>
    %pq = arith.addf %p, %q : f32
    %rs = arith.addf %r, %s : f32
    %sum = arith.addf %pq, %rs : f32
    memref.store %sum, %out[%t] : memref<64xf32>
    gpu.return
  }
}
