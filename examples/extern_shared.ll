; HIP's `extern __shared__` is a zero-length global. In each kernel it starts after the static
; bytes that this kernel uses: at 0 in @spill_only, and at 272 in @with_table.
target triple = "amdgcn-amd-amdhsa"

@table = internal addrspace(3) global [65 x float] poison, align 4
@spill = external addrspace(3) global [0 x float], align 16

define amdgpu_kernel void @spill_only(ptr addrspace(1) %data) #0 {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr float, ptr addrspace(1) %data, i32 %t
  %v = load float, ptr addrspace(1) %at, align 4
  %mine = getelementptr float, ptr addrspace(3) @spill, i32 %t
  store float %v, ptr addrspace(3) %mine, align 4
  %peer = xor i32 %t, 1
  %theirs = getelementptr float, ptr addrspace(3) @spill, i32 %peer
  %w = load float, ptr addrspace(3) %theirs, align 4
  store float %w, ptr addrspace(1) %at, align 4
  ret void
}

define amdgpu_kernel void @with_table(ptr addrspace(1) %data) #0 {
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr float, ptr addrspace(1) %data, i32 %t
  %v = load float, ptr addrspace(1) %at, align 4
  %entry = getelementptr [65 x float], ptr addrspace(3) @table, i32 0, i32 %t
  store float %v, ptr addrspace(3) %entry, align 4
  %peer = xor i32 %t, 1
  %other = getelementptr [65 x float], ptr addrspace(3) @table, i32 0, i32 %peer
  %w = load float, ptr addrspace(3) %other, align 4
  %mine = getelementptr float, ptr addrspace(3) @spill, i32 %t
  store float %w, ptr addrspace(3) %mine, align 4
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" "target-cpu"="gfx90a" }
