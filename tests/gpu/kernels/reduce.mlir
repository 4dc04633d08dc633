// out[block] = scale * (sum of the block's share of in), any length: memref descriptors, a run-time loop, divergent branches
// ldsx: block=128 grid=2
#lds = #gpu.address_space<workgroup>
gpu.module @m {
  gpu.func @reduce(%in: memref<?xf32>, %out: memref<?xf32>, %scale: f32)
      workgroup(%part: memref<256xf32, #lds>) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %zero = arith.constant 0.0 : f32
    %t = gpu.thread_id x
    %b = gpu.block_id x
    %bd = gpu.block_dim x
    %gd = gpu.grid_dim x
    %n = memref.dim %in, %c0 : memref<?xf32>
    %base = arith.muli %b, %bd : index
    %first = arith.addi %base, %t : index
    %step = arith.muli %bd, %gd : index
    %mine = scf.for %i = %first to %n step %step iter_args(%s = %zero) -> f32 {
      %x = memref.load %in[%i] : memref<?xf32>
      %y = arith.addf %s, %x : f32
      scf.yield %y : f32
    }
    memref.store %mine, %part[%t] : memref<256xf32, #lds>
    gpu.barrier
    %half = arith.shrui %bd, %c1 : index
    %end = scf.while (%w = %half) : (index) -> index {
      %go = arith.cmpi ne, %w, %c0 : index
      scf.condition(%go) %w : index
    } do {
    ^bb0(%w: index):
      %on = arith.cmpi ult, %t, %w : index
      scf.if %on {
        %o = arith.addi %t, %w : index
        %p = memref.load %part[%t] : memref<256xf32, #lds>
        %q = memref.load %part[%o] : memref<256xf32, #lds>
        %r = arith.addf %p, %q : f32
        memref.store %r, %part[%t] : memref<256xf32, #lds>
      }
      gpu.barrier
      %w2 = arith.shrui %w, %c1 : index
      scf.yield %w2 : index
    }
    %lead = arith.cmpi eq, %t, %c0 : index
    scf.if %lead {
      %v = memref.load %part[%c0] : memref<256xf32, #lds>
      %s = arith.mulf %v, %scale : f32
      memref.store %s, %out[%b] : memref<?xf32>
    }
    gpu.return
  }
}
