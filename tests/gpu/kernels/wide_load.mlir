// gfx950: 16 bytes a lane straight into 2048 bytes of dynamic LDS; out = in reversed
// ldsx: target=gfx950 block=128 dynamic=2048
#lds = #gpu.address_space<workgroup>
gpu.module @m {
  gpu.func @wide_load(%in: memref<512xf32>, %out: memref<512xf32>) kernel {
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %c64 = arith.constant 64 : index
    %c256 = arith.constant 256 : index
    %c508 = arith.constant 508 : index
    %t = gpu.thread_id x
    %w = arith.divui %t, %c64 : index
    %wbase = arith.muli %w, %c256 : index
    %i = arith.muli %t, %c4 : index
    %raw = gpu.dynamic_shared_memory : memref<?xi8, #lds>
    %dyn = memref.view %raw[%c0][] : memref<?xi8, #lds> to memref<512xf32, #lds>
    %buf = amdgpu.fat_raw_buffer_cast %in : memref<512xf32> to memref<512xf32, #amdgpu.address_space<fat_raw_buffer>>
    amdgpu.gather_to_lds %buf[%i], %dyn[%wbase] : vector<4xf32>, memref<512xf32, #amdgpu.address_space<fat_raw_buffer>>, memref<512xf32, #lds>
    amdgpu.memory_counter_wait load(0)
    gpu.barrier
    %r = arith.subi %c508, %i : index
    %v = vector.load %dyn[%r] : memref<512xf32, #lds>, vector<4xf32>
    %u = vector.shuffle %v, %v [3, 2, 1, 0] : vector<4xf32>, vector<4xf32>
    vector.store %u, %out[%i] : memref<512xf32>, vector<4xf32>
    gpu.return
  }
}
