// The affine dialect, with negative values, where floor and ceiling differ from truncation.
#lds = #gpu.address_space<workgroup>
#wrap = affine_map<(d0)[s0] -> ((d0 - 40) floordiv 7 + (s0 - 9) ceildiv 4 + (d0 - 50) mod 6 + 20)>
gpu.module @m [#rocdl.target<chip = "gfx942">] {
  gpu.func @affine(%in: memref<64xf32>, %out: memref<64xf32>) workgroup(%s: memref<16x80xf32, #lds>)
      kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    %t = gpu.thread_id x
    %v = memref.load %in[%t] : memref<64xf32>
    %d:3 = affine.delinearize_index %t into (4, 2, 8) : index, index, index
    affine.for %i = 1 to 12 step 5 {
      affine.store %v, %s[%i + 1, symbol(%t) + %i mod 4] : memref<16x80xf32, #lds>
      affine.if affine_set<(d0)[s0] : (s0 - d0 * 4 >= 0, d0 mod 2 == 1)>(%i)[%t] {
        affine.store %v, %s[0, symbol(%t)] : memref<16x80xf32, #lds>
      }
    }
    gpu.barrier
    %sum = affine.for %j = max affine_map<()[s0] -> (s0, 1)>()[%d#0] to min affine_map<()[s0] -> (s0 + 2, 5)>()[%d#2] iter_args(%acc = %v) -> f32 {
      %column = affine.apply #wrap(%t)[%d#2]
      %row = affine.min affine_map<(d0)[s0] -> (d0 * 3, s0 + 9)>(%j)[%d#1]
      %w = memref.load %s[%row, %column] : memref<16x80xf32, #lds>
      %more = arith.addf %acc, %w : f32
      affine.yield %more : f32
    }
    memref.store %sum, %out[%t] : memref<64xf32>
    gpu.return
  }
}
