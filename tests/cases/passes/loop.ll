target triple = "amdgcn-amd-amdhsa"

@rows = internal addrspace(3) global [4096 x float] poison, align 4
@other = internal addrspace(3) global [64 x float] poison, align 4

define amdgpu_kernel void @sum(ptr addrspace(1) %data, i32 %n) #0 !reqd_work_group_size !0 {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %own = alloca [48 x float], align 4, addrspace(5)
  %at = getelementptr float, ptr addrspace(1) %data, i32 %t
  %v = load float, ptr addrspace(1) %at
  %kept = getelementptr float, ptr addrspace(5) %own, i32 %n
  store float %v, ptr addrspace(5) %kept
  br label %loop

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %base = mul i32 %i, 128
  %index = add i32 %base, %t
  %p = getelementptr float, ptr addrspace(3) @rows, i32 %index
  store float %v, ptr addrspace(3) %p
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 32
  br i1 %more, label %loop, label %done, !llvm.loop !1

done:
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %row = mul i32 %t, 32
  %q = getelementptr float, ptr addrspace(3) @rows, i32 %row
  %a = load float, ptr addrspace(3) %q
  %q3 = getelementptr float, ptr addrspace(3) %q, i32 3
  %b = load float, ptr addrspace(3) %q3
  %c = fadd float %a, %b
  store float %c, ptr addrspace(1) %at
  ret void
}

define amdgpu_kernel void @second(ptr addrspace(1) %data) #0 {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %lane = and i32 %t, 63
  %p = getelementptr float, ptr addrspace(3) @other, i32 %lane
  store volatile float 1.0, ptr addrspace(3) %p
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare void @llvm.amdgcn.s.barrier()

attributes #0 = { "target-cpu"="gfx942" "amdgpu-flat-work-group-size"="128,128" }
!0 = !{i32 128, i32 1, i32 1}
!1 = distinct !{!1, !2}
!2 = !{!"llvm.loop.unroll.disable"}
