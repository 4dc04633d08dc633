// out = scale * in reversed, as a gpu.launch whose arguments are the values that it captures
#lds = #gpu.address_space<workgroup>
func.func @flip(%out: memref<64xf32>, %scale: f32, %in: memref<64xf32>) {
  %c1 = arith.constant 1 : index
  %c63 = arith.constant 63 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1)
             workgroup(%tile: memref<64xf32, #lds>) {
    %x = memref.load %in[%tx] : memref<64xf32>
    memref.store %x, %tile[%tx] : memref<64xf32, #lds>
    gpu.barrier
    %r = arith.subi %c63, %tx : index
    %y = memref.load %tile[%r] : memref<64xf32, #lds>
    %z = arith.mulf %y, %scale : f32
    memref.store %z, %out[%tx] : memref<64xf32>
    gpu.terminator
  }
  return
}
