// out[g] = in[block*128 + 127 - t] + 2 * in[block*128 + (t + 1) % 128]
// ldsx: block=128 grid=2 dynamic=512
#lds = #gpu.address_space<workgroup>
gpu.module @m {
  gpu.func @static_and_dynamic(%in: memref<256xf32>, %out: memref<256xf32>)
      workgroup(%tile: memref<128xf32, #lds>) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c127 = arith.constant 127 : index
    %c128 = arith.constant 128 : index
    %two = arith.constant 2.0 : f32
    %t = gpu.thread_id x
    %b = gpu.block_id x
    %n = gpu.block_dim x
    %base = arith.muli %b, %n : index
    %g = arith.addi %base, %t : index
    %raw = gpu.dynamic_shared_memory : memref<?xi8, #lds>
    %dyn = memref.view %raw[%c0][] : memref<?xi8, #lds> to memref<128xf32, #lds>
    %x = memref.load %in[%g] : memref<256xf32>
    %x2 = arith.mulf %x, %two : f32
    memref.store %x, %tile[%t] : memref<128xf32, #lds>
    memref.store %x2, %dyn[%t] : memref<128xf32, #lds>
    gpu.barrier
    %r = arith.subi %c127, %t : index
    %t1 = arith.addi %t, %c1 : index
    %s = arith.remui %t1, %c128 : index
    %a = memref.load %tile[%r] : memref<128xf32, #lds>
    %d = memref.load %dyn[%s] : memref<128xf32, #lds>
    %y = arith.addf %a, %d : f32
    memref.store %y, %out[%g] : memref<256xf32>
    gpu.return
  }
}
