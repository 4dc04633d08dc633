#lds = #gpu.address_space<workgroup>
#global = #gpu.address_space<global>
module attributes {gpu.container_module} {
  gpu.module @kernels [#rocdl.target<chip = "gfx942">] {
    gpu.func @pipeline(%src: memref<9x256xf32, #global>, %dst: memref<256xf32>)
        workgroup(%stages: memref<2x256xf32, #lds> {llvm.align = 16 : i64}) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c8 = arith.constant 8 : index
      %c255 = arith.constant 255 : index
      %wave_bits = arith.constant -64 : index
      %zero = arith.constant 0.0 : f32
      %t = gpu.thread_id x
      %first = arith.andi %t, %wave_bits : index
      %mirror = arith.subi %c255, %t : index
      amdgpu.gather_to_lds %src[%c0, %t], %stages[%c0, %first] : f32, memref<9x256xf32, #global>, memref<2x256xf32, #lds>
      %total = scf.for %i = %c0 to %c8 step %c1 iter_args(%sum = %zero) -> f32 {
        %next = arith.addi %i, %c1 : index
        %filling = arith.andi %next, %c1 : index
        %ready = arith.andi %i, %c1 : index
        amdgpu.gather_to_lds %src[%next, %t], %stages[%filling, %first] : f32, memref<9x256xf32, #global>, memref<2x256xf32, #lds>
        amdgpu.memory_counter_wait load(2)
        rocdl.s.barrier
        %v = memref.load %stages[%ready, %mirror] : memref<2x256xf32, #lds>
        %more = arith.addf %sum, %v : f32
        gpu.barrier
        scf.yield %more : f32
      }
      %raw = gpu.dynamic_shared_memory : memref<?xi8, #lds>
      %sums = memref.view %raw[%c0][] : memref<?xi8, #lds> to memref<256xf32, #lds>
      memref.store %total, %sums[%mirror] : memref<256xf32, #lds>
      gpu.barrier
      %result = memref.load %sums[%t] : memref<256xf32, #lds>
      memref.store %result, %dst[%t] : memref<256xf32>
      gpu.return
    }
  }
  func.func @main(%src: memref<9x256xf32, #global>, %dst: memref<256xf32>) {
    %c1 = arith.constant 1 : index
    %c256 = arith.constant 256 : index
    %bytes = arith.constant 1024 : i32
    gpu.launch_func @kernels::@pipeline blocks in (%c1, %c1, %c1) threads in (%c256, %c1, %c1)
        dynamic_shared_memory_size %bytes args(%src : memref<9x256xf32, #global>, %dst : memref<256xf32>)
    return
  }
}
