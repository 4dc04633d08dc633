#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))

__global__ __attribute__((amdgpu_flat_work_group_size(64, 64))) void columns(float *out) {
  __shared__ float tile[64][32];
  int t = __builtin_amdgcn_workitem_id_x();
  for (int i = 0; i < 32; ++i)
    tile[i * 2 + t / 32][t % 32] = out[i * 64 + t];
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  out[t] = tile[t][3];
}
