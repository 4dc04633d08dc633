// Kernels with many kinds of wait. Each is chosen by a macro, and runs as 128 threads.
#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(128, 128))) void
#define SHARED __attribute__((shared))
#define THREAD ((int)__builtin_amdgcn_workitem_id_x())
#define IN_SPACE(n, pointer) ((__attribute__((address_space(n))) void *)(pointer))

__attribute__((device)) static inline void sync() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

#ifdef TILES
KERNEL k(const float *a, const float *b, float *out, int n) {
  SHARED float left[128], right[128];
  float total = 0, next = a[THREAD];
#pragma unroll 1
  for (int step = 0; step < n; step += 128) {
    left[THREAD] = next;
    right[THREAD] = b[step + THREAD];
    next = a[step + 128 + THREAD];
    sync();
    for (int i = 1; i < 4; i++) total += left[THREAD ^ 37 * i] * right[127 - (THREAD ^ i)];
    sync();
  }
  out[THREAD] = total + next;
}
#endif

#ifdef GUARDED
KERNEL k(const float *a, const short *b, float *out, int n) {
  SHARED float sums[128];
  float x = THREAD < n - 420 ? a[THREAD] : 1, y = a[THREAD + 200], z = b[3 * THREAD];
  sums[THREAD] = x * y + z;
  for (int half = 64; half > 8; half /= 2) {
    sync();
    if (THREAD < half) sums[THREAD] += sums[THREAD + half];
  }
  sync();
  out[THREAD] = sums[THREAD % 16] + a[n];
}
#endif

#ifdef DIRECT
KERNEL k(float *a, float *out, int n) {
  SHARED float stages[2][128];
  int first = __builtin_amdgcn_readfirstlane(THREAD & 64);
  float total = 0;
  __builtin_amdgcn_global_load_lds(IN_SPACE(1, a + THREAD), IN_SPACE(3, &stages[0][first]), 4, 0, 0);
#pragma unroll 1
  for (int step = 0; step < n / 128; step++) {
    __builtin_amdgcn_global_load_lds(IN_SPACE(1, a + 128 * step + 128 + THREAD),
                                     IN_SPACE(3, &stages[~step & 1][first]), 4, 0, 0);
    // In assembly, so that the compiler adds no wait of its own.
    float value;
    unsigned address = (unsigned long)IN_SPACE(3, &stages[step & 1][127 - THREAD]);
    asm volatile("s_waitcnt vmcnt(1)\n\ts_barrier\n\tds_read_b32 %0, %1\n\t"
                 "s_waitcnt lgkmcnt(0)\n\ts_barrier"
                 : "=v"(value) : "v"(address) : "memory");
    total = 2 * total + value;
  }
  out[THREAD] = total;
}
#endif
