// Loops and branches that threads take differently, with values that they carry.
#lds = #gpu.address_space<workgroup>
!s = memref<512xi32, #lds>
gpu.module @m [#rocdl.target<chip = "gfx942">] {
  func.func private @slot(%i: index, %turn: index) -> index {
    %c7 = arith.constant 7 : index
    %low = arith.andi %i, %c7 : index
    %early = arith.cmpi ult, %low, %turn : index
    cf.cond_br %early, ^small, ^join(%i : index)
  ^small:
    %far = arith.addi %i, %c7 : index
    cf.br ^join(%far : index)
  ^join(%result: index):
    return %result : index
  }
  gpu.func @control(%out: memref<128xi32>) workgroup(%ping: !s, %pong: !s)
      kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %c5 = arith.constant 5 : index
    %c100 = arith.constant 100 : index
    %c300 = arith.constant 300 : index
    %t = gpu.thread_id x
    %v = arith.index_cast %t : index to i32
    %end = scf.for %i = %t to %c300 step %c100 iter_args(%last = %c0) -> index {
      memref.store %v, %ping[%i] : !s
      scf.yield %i : index
    }
    memref.store %v, %pong[%end] : !s
    %steps:2 = scf.while (%n = %t, %count = %c0) : (index, index) -> (index, index) {
      %more = arith.cmpi ugt, %n, %c0 : index
      scf.condition(%more) %n, %count : index, index
    } do {
    ^bb0(%n: index, %count: index):
      %less = arith.divui %n, %c3 : index
      %next = arith.addi %count, %c1 : index
      scf.yield %less, %next : index, index
    }
    memref.store %v, %pong[%steps#1] : !s
    %final:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%from = %ping, %to = %pong) -> (!s, !s) {
      gpu.barrier
      %at = func.call @slot(%t, %i) : (index, index) -> index
      %w = memref.load %from[%at] : !s
      memref.store %w, %to[%t] : !s
      scf.yield %to, %from : !s, !s
    }
    gpu.barrier
    %kind = arith.remui %t, %c5 : index
    %picked = scf.index_switch %kind -> index
    case 1 {
      scf.yield %c100 : index
    }
    case 3 {
      %odd = arith.cmpi ult, %t, %c100 : index
      %either = scf.if %odd -> index {
        scf.yield %t : index
      } else {
        scf.yield %c300 : index
      }
      scf.yield %either : index
    }
    default {
      scf.yield %c5 : index
    }
    %r = memref.load %final#0[%picked] : !s
    memref.store %r, %out[%t] : memref<128xi32>
    gpu.return
  }
}
