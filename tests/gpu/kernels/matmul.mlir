// C = A x B, 32x32, 16x16 tiles: A tile in static LDS, B tile in 1024 bytes of dynamic LDS
// ldsx: block=16,16 grid=2,2 dynamic=1024
#lds = #gpu.address_space<workgroup>
gpu.module @m {
  gpu.func @matmul(%A: memref<32x32xf32>, %B: memref<32x32xf32>, %C: memref<32x32xf32>)
      workgroup(%as: memref<16x17xf32, #lds>) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c16 = arith.constant 16 : index
    %c32 = arith.constant 32 : index
    %zero = arith.constant 0.0 : f32
    %tx = gpu.thread_id x
    %ty = gpu.thread_id y
    %bx = gpu.block_id x
    %by = gpu.block_id y
    %r0 = arith.muli %by, %c16 : index
    %row = arith.addi %r0, %ty : index
    %k0 = arith.muli %bx, %c16 : index
    %col = arith.addi %k0, %tx : index
    %raw = gpu.dynamic_shared_memory : memref<?xi8, #lds>
    %bs = memref.view %raw[%c0][] : memref<?xi8, #lds> to memref<16x16xf32, #lds>
    %sum = scf.for %k = %c0 to %c32 step %c16 iter_args(%acc = %zero) -> f32 {
      %ka = arith.addi %k, %tx : index
      %kb = arith.addi %k, %ty : index
      %a = memref.load %A[%row, %ka] : memref<32x32xf32>
      %b = memref.load %B[%kb, %col] : memref<32x32xf32>
      memref.store %a, %as[%ty, %tx] : memref<16x17xf32, #lds>
      memref.store %b, %bs[%ty, %tx] : memref<16x16xf32, #lds>
      gpu.barrier
      %next = scf.for %i = %c0 to %c16 step %c1 iter_args(%s = %acc) -> f32 {
        %x = memref.load %as[%ty, %i] : memref<16x17xf32, #lds>
        %y = memref.load %bs[%i, %tx] : memref<16x16xf32, #lds>
        %z = math.fma %x, %y, %s : f32
        scf.yield %z : f32
      }
      gpu.barrier
      scf.yield %next : f32
    }
    memref.store %sum, %C[%row, %col] : memref<32x32xf32>
    gpu.return
  }
}
