// Waits for a flag that nothing sets
// ldsx: block=1
gpu.module @m {
  llvm.func @spin(%flag: !llvm.ptr<1>) attributes {gpu.kernel, rocdl.kernel} {
    %zero = llvm.mlir.constant(0 : i32) : i32
    llvm.br ^wait
  ^wait:
    %seen = llvm.load volatile %flag : !llvm.ptr<1> -> i32
    %clear = llvm.icmp "eq" %seen, %zero : i32
    llvm.cond_br %clear, ^wait, ^done
  ^done:
    llvm.return
  }
}
