// Each wave loads 256 bytes straight into LDS: lane i lands 4 * i bytes after the wave's pointer.
// A wave must wait for its load before the barrier that lets other waves read it.
gpu.module @kernels [#rocdl.target<chip = "gfx942">] {
  llvm.mlir.global internal @stage() {addr_space = 3 : i32, alignment = 16 : i64} : !llvm.array<256 x f32>
  gpu.func @reverse(%src: !llvm.ptr<1>, %dst: memref<256xf32>)
      kernel attributes {known_block_size = array<i32: 256, 1, 1>, known_grid_size = array<i32: 1, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %c4 = arith.constant 4 : i32
    %c255 = arith.constant 255 : i32
    %wave_bits = arith.constant -64 : i32
    %stride = arith.constant 0 : i16
    %records = arith.constant 1024 : i64
    %flags = arith.constant 159744 : i32
    %tid = gpu.thread_id x
    %t = arith.index_cast %tid : index to i32
    %rsrc = rocdl.make.buffer.rsrc %src, %stride, %records, %flags : !llvm.ptr<1> to !llvm.ptr<8>
    %stage = llvm.mlir.addressof @stage : !llvm.ptr<3>
    %first = arith.andi %t, %wave_bits : i32
    %base = llvm.getelementptr %stage[%first] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f32
    %from = arith.muli %t, %c4 : i32
    rocdl.raw.ptr.buffer.load.lds %rsrc, %base, %c4, %from, %c0, %c0, %c0
    rocdl.s.waitcnt 3952
    rocdl.s.barrier
    %mirror = arith.subi %c255, %t : i32
    %slot = llvm.getelementptr %stage[%mirror] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f32
    %v = llvm.load %slot : !llvm.ptr<3> -> f32
    memref.store %v, %dst[%tid] : memref<256xf32>
    gpu.return
  }
}
