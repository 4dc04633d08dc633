// out = in reversed, through a workgroup memref.alloc, which upstream lowers to malloc
// ldsx: block=128
#lds = #gpu.address_space<workgroup>
gpu.module @m {
  gpu.func @workgroup_alloc(%in: memref<128xf32>, %out: memref<128xf32>) kernel {
    %c127 = arith.constant 127 : index
    %t = gpu.thread_id x
    %tile = memref.alloc() : memref<128xf32, #lds>
    %x = memref.load %in[%t] : memref<128xf32>
    memref.store %x, %tile[%t] : memref<128xf32, #lds>
    gpu.barrier
    %r = arith.subi %c127, %t : index
    %y = memref.load %tile[%r] : memref<128xf32, #lds>
    memref.store %y, %out[%t] : memref<128xf32>
    gpu.return
  }
}
