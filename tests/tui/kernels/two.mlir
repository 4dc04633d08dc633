#lds = #gpu.address_space<workgroup>
#shift = affine_map<(d0)[s0] -> (d0 + s0)>
gpu.module @kernels [#rocdl.target<chip = "gfx942">] {
  gpu.func @columns(%out: memref<64xf32>) workgroup(%tile: memref<64x32xf32, #lds>, %flag: memref<3xi8, #lds>)
      kernel attributes {known_block_size = array<i32: 64, 1, 1>, known_grid_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %one = arith.constant 1.0 : f32
    %set = arith.constant 1 : i8
    %t = gpu.thread_id x
    %bit = arith.andi %t, %c1 : index
    memref.store %set, %flag[%bit] : memref<3xi8, #lds>
    scf.for %i = %c0 to %c2 step %c1 {
      %column = affine.apply #shift(%i)[%c0]
      memref.store %one, %tile[%t, %column] : memref<64x32xf32, #lds>
    }
    gpu.barrier
    %v = memref.load %tile[%t, %bit] : memref<64x32xf32, #lds>
    %seen = memref.load %flag[%bit] : memref<3xi8, #lds>
    %scale = arith.uitofp %seen : i8 to f32
    %w = arith.mulf %v, %scale : f32
    memref.store %w, %out[%t] : memref<64xf32>
    gpu.return
  }
  gpu.func @mirror(%data: memref<256xf32>) workgroup(%row: memref<256xf32, #lds>)
      kernel attributes {known_block_size = array<i32: 256, 1, 1>, known_grid_size = array<i32: 1, 1, 1>} {
    %last = arith.constant 255 : index
    %t = gpu.thread_id x
    %mine = memref.load %data[%t] : memref<256xf32>
    memref.store %mine, %row[%t] : memref<256xf32, #lds>
    %peer = arith.subi %last, %t : index
    %theirs = memref.load %row[%peer] : memref<256xf32, #lds>
    memref.store %theirs, %data[%t] : memref<256xf32>
    gpu.return
  }
}
