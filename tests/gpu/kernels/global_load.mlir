// global_load_lds into dynamic LDS; out[t] = in[127 - t] + in[t]
// ldsx: block=128 dynamic=512
#lds = #gpu.address_space<workgroup>
gpu.module @m {
  gpu.func @global_load(%in: memref<128xf32, #gpu.address_space<global>>, %out: memref<128xf32, #gpu.address_space<global>>)
      workgroup(%tile: memref<128xf32, #lds>) kernel {
    %c0 = arith.constant 0 : index
    %c64 = arith.constant 64 : index
    %c127 = arith.constant 127 : index
    %t = gpu.thread_id x
    %w = arith.divui %t, %c64 : index
    %wbase = arith.muli %w, %c64 : index
    %raw = gpu.dynamic_shared_memory : memref<?xi8, #lds>
    %dyn = memref.view %raw[%c0][] : memref<?xi8, #lds> to memref<128xf32, #lds>
    amdgpu.gather_to_lds %in[%t], %dyn[%wbase] : f32, memref<128xf32, #gpu.address_space<global>>, memref<128xf32, #lds>
    %x = memref.load %in[%t] : memref<128xf32, #gpu.address_space<global>>
    %r = arith.subi %c127, %t : index
    memref.store %x, %tile[%r] : memref<128xf32, #lds>
    amdgpu.memory_counter_wait load(0)
    gpu.barrier
    %a = memref.load %dyn[%r] : memref<128xf32, #lds>
    %b = memref.load %tile[%r] : memref<128xf32, #lds>
    %y = arith.addf %a, %b : f32
    memref.store %y, %out[%t] : memref<128xf32, #gpu.address_space<global>>
    gpu.return
  }
}
