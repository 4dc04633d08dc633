// Two views into dynamic LDS, which starts where the static buffer ends. The launch gives its size.
#lds = #gpu.address_space<workgroup>
module attributes {gpu.container_module} {
  gpu.module @kernels [#rocdl.target<chip = "gfx942">] {
    gpu.func @blend(%a: memref<256xf32>, %b: memref<256xf32>, %dst: memref<256xf32>)
        workgroup(%bias: memref<256xf32, #lds>) kernel {
      %c0 = arith.constant 0 : index
      %c64 = arith.constant 64 : index
      %c255 = arith.constant 255 : index
      %c1024 = arith.constant 1024 : index
      %t = gpu.thread_id x
      %raw = gpu.dynamic_shared_memory : memref<?xi8, #lds>
      %left = memref.view %raw[%c0][] : memref<?xi8, #lds> to memref<256xf32, #lds>
      %right = memref.view %raw[%c1024][] : memref<?xi8, #lds> to memref<256xf32, #lds>
      %x = memref.load %a[%t] : memref<256xf32>
      %y = memref.load %b[%t] : memref<256xf32>
      %mean = arith.addf %x, %y : f32
      memref.store %x, %left[%t] : memref<256xf32, #lds>
      memref.store %y, %right[%t] : memref<256xf32, #lds>
      memref.store %mean, %bias[%t] : memref<256xf32, #lds>
      gpu.barrier
      %mirror = arith.subi %c255, %t : index
      %partner = arith.xori %t, %c64 : index
      %p = memref.load %left[%mirror] : memref<256xf32, #lds>
      %q = memref.load %right[%partner] : memref<256xf32, #lds>
      %r = memref.load %bias[%partner] : memref<256xf32, #lds>
      %product = arith.mulf %p, %q : f32
      %result = arith.addf %product, %r : f32
      memref.store %result, %dst[%t] : memref<256xf32>
      gpu.return
    }
  }
  func.func @main(%a: memref<256xf32>, %b: memref<256xf32>, %dst: memref<256xf32>) {
    %c1 = arith.constant 1 : index
    %c256 = arith.constant 256 : index
    %bytes = arith.constant 2048 : i32
    gpu.launch_func @kernels::@blend blocks in (%c1, %c1, %c1) threads in (%c256, %c1, %c1)
        dynamic_shared_memory_size %bytes
        args(%a : memref<256xf32>, %b : memref<256xf32>, %dst : memref<256xf32>)
    return
  }
}
