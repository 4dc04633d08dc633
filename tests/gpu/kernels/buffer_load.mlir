// buffer_load ... lds into dynamic LDS; out[t] = in[127 - t] + in[t]
// ldsx: block=128 dynamic=512
#lds = #gpu.address_space<workgroup>
gpu.module @m {
  gpu.func @buffer_load(%in: memref<128xf32>, %out: memref<128xf32>)
      workgroup(%tile: memref<128xf32, #lds>) kernel {
    %c0 = arith.constant 0 : index
    %c64 = arith.constant 64 : index
    %c127 = arith.constant 127 : index
    %t = gpu.thread_id x
    %w = arith.divui %t, %c64 : index
    %wbase = arith.muli %w, %c64 : index
    %raw = gpu.dynamic_shared_memory : memref<?xi8, #lds>
    %dyn = memref.view %raw[%c0][] : memref<?xi8, #lds> to memref<128xf32, #lds>
    %buf = amdgpu.fat_raw_buffer_cast %in : memref<128xf32> to memref<128xf32, #amdgpu.address_space<fat_raw_buffer>>
    amdgpu.gather_to_lds %buf[%t], %dyn[%wbase] : f32, memref<128xf32, #amdgpu.address_space<fat_raw_buffer>>, memref<128xf32, #lds>
    %x = memref.load %in[%t] : memref<128xf32>
    %r = arith.subi %c127, %t : index
    memref.store %x, %tile[%r] : memref<128xf32, #lds>
    amdgpu.memory_counter_wait load(0)
    gpu.barrier
    %a = memref.load %dyn[%r] : memref<128xf32, #lds>
    %b = memref.load %tile[%r] : memref<128xf32, #lds>
    %y = arith.addf %a, %b : f32
    memref.store %y, %out[%t] : memref<128xf32>
    gpu.return
  }
}
