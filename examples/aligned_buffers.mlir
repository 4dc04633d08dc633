// LLVM packs workgroup buffers by alignment and size, not in the order that they are written.
// The private buffer is each thread's own, and takes no LDS.
#lds = #gpu.address_space<workgroup>
#own = #gpu.address_space<private>
gpu.module @kernels [#rocdl.target<chip = "gfx942">] {
  gpu.func @weigh(%src: memref<128xf32>, %keep: memref<128xi8>, %dst: memref<128xf32>)
      workgroup(%flags: memref<130xi8, #lds>,
                %weights: memref<130xf32, #lds> {llvm.align = 64 : i64},
                %values: memref<200xf32, #lds> {llvm.align = 256 : i64})
      private(%scratch: memref<2xf32, #own> {llvm.align = 8 : i64})
      kernel attributes {known_block_size = array<i32: 128, 1, 1>, known_grid_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c127 = arith.constant 127 : index
    %t = gpu.thread_id x
    %v = memref.load %src[%t] : memref<128xf32>
    %k = memref.load %keep[%t] : memref<128xi8>
    %square = arith.mulf %v, %v : f32
    memref.store %v, %scratch[%c0] : memref<2xf32, #own>
    memref.store %k, %flags[%t] : memref<130xi8, #lds>
    memref.store %square, %weights[%t] : memref<130xf32, #lds>
    memref.store %v, %values[%t] : memref<200xf32, #lds>
    gpu.barrier
    %peer = arith.subi %c127, %t : index
    %flag = memref.load %flags[%peer] : memref<130xi8, #lds>
    %weight = memref.load %weights[%peer] : memref<130xf32, #lds>
    %value = memref.load %values[%peer] : memref<200xf32, #lds>
    %mine = memref.load %scratch[%c0] : memref<2xf32, #own>
    %scale = arith.sitofp %flag : i8 to f32
    %a = arith.mulf %weight, %value : f32
    %b = arith.mulf %a, %scale : f32
    %sum = arith.addf %b, %mine : f32
    memref.store %sum, %dst[%t] : memref<128xf32>
    gpu.return
  }
}
