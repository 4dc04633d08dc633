// C = A x transpose(B) on the matrix core, one wave; A goes through padded LDS
// ldsx: block=64
#lds = #gpu.address_space<workgroup>
gpu.module @m {
  gpu.func @mfma(%A: memref<16x16xf16>, %B: memref<16x16xf16>, %C: memref<16x16xf32>)
      workgroup(%tile: memref<16x20xf16, #lds>) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %c16 = arith.constant 16 : index
    %zero = arith.constant dense<0.0> : vector<4xf32>
    %t = gpu.thread_id x
    %row = arith.divui %t, %c4 : index
    %quad = arith.remui %t, %c4 : index
    %col = arith.muli %quad, %c4 : index
    %v = vector.load %A[%row, %col] : memref<16x16xf16>, vector<4xf16>
    vector.store %v, %tile[%row, %col] : memref<16x20xf16, #lds>, vector<4xf16>
    gpu.barrier
    %i = arith.remui %t, %c16 : index
    %g = arith.divui %t, %c16 : index
    %k = arith.muli %g, %c4 : index
    %a = vector.load %tile[%i, %k] : memref<16x20xf16, #lds>, vector<4xf16>
    %b = vector.load %B[%i, %k] : memref<16x16xf16>, vector<4xf16>
    %d = amdgpu.mfma 16x16x16 %a * %b + %zero blgp = none : vector<4xf16>, vector<4xf16>, vector<4xf32>
    scf.for %j = %c0 to %c4 step %c1 {
      %x = vector.extract %d[%j] : f32 from vector<4xf32>
      %r = arith.addi %k, %j : index
      memref.store %x, %C[%r, %i] : memref<16x16xf32>
    }
    gpu.return
  }
}
