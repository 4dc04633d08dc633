// One kernel and three launches: one gives enough dynamic LDS, one too little, and one none.
#lds = #gpu.address_space<workgroup>
module attributes {gpu.container_module} {
  gpu.module @kernels [#rocdl.target<chip = "gfx942">] {
    gpu.func @swap_halves(%data: memref<128xf32>) kernel {
      %c0 = arith.constant 0 : index
      %c64 = arith.constant 64 : index
      %t = gpu.thread_id x
      %raw = gpu.dynamic_shared_memory : memref<?xi8, #lds>
      %slots = memref.view %raw[%c0][] : memref<?xi8, #lds> to memref<128xf32, #lds>
      %v = memref.load %data[%t] : memref<128xf32>
      memref.store %v, %slots[%t] : memref<128xf32, #lds>
      gpu.barrier
      %partner = arith.xori %t, %c64 : index
      %w = memref.load %slots[%partner] : memref<128xf32, #lds>
      memref.store %w, %data[%t] : memref<128xf32>
      gpu.return
    }
  }
  func.func @main(%data: memref<128xf32>) {
    %c1 = arith.constant 1 : index
    %c128 = arith.constant 128 : index
    %bytes = arith.constant 512 : i32
    %elements = arith.constant 128 : i32
    gpu.launch_func @kernels::@swap_halves blocks in (%c1, %c1, %c1) threads in (%c128, %c1, %c1)
        dynamic_shared_memory_size %bytes args(%data : memref<128xf32>)
    gpu.launch_func @kernels::@swap_halves blocks in (%c1, %c1, %c1) threads in (%c128, %c1, %c1)
        dynamic_shared_memory_size %elements args(%data : memref<128xf32>)
    gpu.launch_func @kernels::@swap_halves blocks in (%c1, %c1, %c1) threads in (%c128, %c1, %c1)
        args(%data : memref<128xf32>)
    return
  }
}
