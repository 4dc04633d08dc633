// Vector accesses: masked, strided, gathered, and cut short at the memref's edge.
#lds = #gpu.address_space<workgroup>
!s = memref<66x10xf32, #lds>
!row = memref<300xf32, #lds>
gpu.module @m [#rocdl.target<chip = "gfx942">] {
  gpu.func @vectors(%in: memref<512xf32>, %out: memref<512xf32>) workgroup(%s: !s, %row: !row)
      kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %c5 = arith.constant 5 : index
    %c9 = arith.constant 9 : index
    %pad = arith.constant 0.0 : f32
    %t = gpu.thread_id x
    %v = vector.load %in[%t] : memref<512xf32>, vector<4xf32>
    %some = arith.remui %t, %c5 : index
    %column = arith.remui %t, %c9 : index
    %mask = vector.create_mask %some : vector<4xi1>
    vector.maskedstore %s[%t, %c4], %mask, %v : !s, vector<4xi1>, vector<4xf32>
    %square = vector.shape_cast %v : vector<4xf32> to vector<2x2xf32>
    vector.transfer_write %square, %s[%t, %c0] {in_bounds = [true, true]} : vector<2x2xf32>, !s
    %steps = arith.constant dense<[0, 70, 3, 200]> : vector<4xindex>
    vector.scatter %row[%t] [%steps], %mask, %v : !row, vector<4xindex>, vector<4xi1>, vector<4xf32>
    gpu.barrier
    %edge = vector.transfer_read %s[%t, %column], %pad : !s, vector<4xf32>
    %down = vector.transfer_read %s[%t, %some], %pad {permutation_map = affine_map<(d0, d1) -> (d0)>} : !s, vector<4xf32>
    %lanes = vector.step : vector<4xindex>
    %spread = vector.broadcast %some : index to vector<4xindex>
    %places = arith.muli %lanes, %spread : vector<4xindex>
    %picked = vector.gather %row[%t] [%places], %mask, %v : !row, vector<4xindex>, vector<4xi1>, vector<4xf32> into vector<4xf32>
    %third = vector.extract %places[3] : index from vector<4xindex>
    %plain = vector.load %row[%third] : !row, vector<4xf32>
    %a = arith.addf %edge, %down : vector<4xf32>
    %b = arith.addf %picked, %plain : vector<4xf32>
    %sum = arith.addf %a, %b : vector<4xf32>
    %at = arith.muli %t, %c4 : index
    vector.store %sum, %out[%at] : memref<512xf32>, vector<4xf32>
    gpu.return
  }
}
