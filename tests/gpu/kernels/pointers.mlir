// out[t] = scale * in[t + shift], in the LLVM dialect, with a trailing pointer that is never used
gpu.module @m {
  llvm.func @pointers(%in: !llvm.ptr<1>, %out: !llvm.ptr<1>, %shift: i32, %scale: f32, %spare: !llvm.ptr<1>)
      attributes {gpu.kernel, rocdl.kernel, rocdl.reqd_work_group_size = array<i32: 64, 1, 1>} {
    %t = rocdl.workitem.id.x : i32
    %i = llvm.add %t, %shift : i32
    %from = llvm.getelementptr %in[%i] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, f32
    %to = llvm.getelementptr %out[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, f32
    %x = llvm.load %from : !llvm.ptr<1> -> f32
    %y = llvm.fmul %x, %scale : f32
    llvm.store %y, %to : f32, !llvm.ptr<1>
    llvm.return
  }
}
