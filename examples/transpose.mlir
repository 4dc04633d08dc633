// Transposes a matrix through a 32x32 tile of LDS. Reading a column of the tile puts every lane
// on one bank; transpose_padded.mlir is the cure.
//
//   ldsx check examples/transpose.mlir
//   ldsx run examples/transpose.mlir --against examples/transpose_padded.mlir
//
// The launch below is small. For a size that fills a GPU, add:
//   --grid 128,128 --arg in=random:4096x4096 --arg out=zeros:4096x4096
#lds = #gpu.address_space<workgroup>
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @transpose(%in: memref<?x?xf32>, %out: memref<?x?xf32>)
        workgroup(%tile: memref<32x32xf32, #lds>)
        kernel attributes {known_block_size = array<i32: 32, 16, 1>} {
      %c0 = arith.constant 0 : index
      %c16 = arith.constant 16 : index
      %c32 = arith.constant 32 : index
      %tx = gpu.thread_id x
      %ty = gpu.thread_id y
      %bx = gpu.block_id x
      %by = gpu.block_id y
      %left = arith.muli %bx, %c32 : index
      %top = arith.muli %by, %c32 : index

      %in_column = arith.addi %left, %tx : index
      scf.for %step = %c0 to %c32 step %c16 {
        %y = arith.addi %ty, %step : index
        %in_row = arith.addi %top, %y : index
        %value = memref.load %in[%in_row, %in_column] : memref<?x?xf32>
        memref.store %value, %tile[%y, %tx] : memref<32x32xf32, #lds>
      }
      gpu.barrier

      %out_column = arith.addi %top, %tx : index
      scf.for %step = %c0 to %c32 step %c16 {
        %y = arith.addi %ty, %step : index
        %out_row = arith.addi %left, %y : index
        %value = memref.load %tile[%tx, %y] : memref<32x32xf32, #lds>
        memref.store %value, %out[%out_row, %out_column] : memref<?x?xf32>
      }
      gpu.return
    }
  }

  func.func @main(%a: memref<96x96xf32>, %b: memref<96x96xf32>) {
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %c16 = arith.constant 16 : index
    %c32 = arith.constant 32 : index
    %in = memref.cast %a : memref<96x96xf32> to memref<?x?xf32>
    %out = memref.cast %b : memref<96x96xf32> to memref<?x?xf32>
    gpu.launch_func @kernels::@transpose blocks in (%c3, %c3, %c1) threads in (%c32, %c16, %c1)
        args(%in : memref<?x?xf32>, %out : memref<?x?xf32>)
    return
  }
}
