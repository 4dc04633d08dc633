// Thread ids, barriers, lane exchanges and atomics, for hip_runtime.h.
#pragma once

#define LDSX_ID(name, get_x, get_y, get_z)                         \
  struct __ldsx_##name {                                           \
    __declspec(property(get = first)) unsigned x;                  \
    __declspec(property(get = second)) unsigned y;                 \
    __declspec(property(get = third)) unsigned z;                  \
    LDSX_DEVICE unsigned first() { return get_x; }                 \
    LDSX_DEVICE unsigned second() { return get_y; }                \
    LDSX_DEVICE unsigned third() { return get_z; }                 \
  };                                                               \
  extern const __device__ __attribute__((weak)) __ldsx_##name name;
#define LDSX_AXES(name, get) LDSX_ID(name, get##x(), get##y(), get##z())

#ifdef __HIP__
LDSX_AXES(threadIdx, __builtin_amdgcn_workitem_id_)
LDSX_AXES(blockIdx, __builtin_amdgcn_workgroup_id_)
LDSX_AXES(blockDim, __builtin_amdgcn_workgroup_size_)
// From code object version 5, the hidden arguments begin with the number of workgroups.
#define LDSX_GROUPS(axis) ((const unsigned *)__builtin_amdgcn_implicitarg_ptr())[axis]
LDSX_ID(gridDim, LDSX_GROUPS(0), LDSX_GROUPS(1), LDSX_GROUPS(2))
#if defined(__GFX10__) || defined(__GFX11__) || defined(__GFX12__)
static constexpr int warpSize = 32;
#else
static constexpr int warpSize = 64;
#endif
LDSX_DEVICE void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
LDSX_DEVICE void __syncwarp(unsigned long long = -1) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
LDSX_DEVICE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
LDSX_DEVICE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
LDSX_DEVICE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }
extern "C" __device__ __attribute__((convergent)) int __ockl_wgred_add_i32(int), __ockl_wgred_and_i32(int), __ockl_wgred_or_i32(int);
LDSX_DEVICE int __syncthreads_count(int is) { return __ockl_wgred_add_i32(!!is); }
LDSX_DEVICE int __syncthreads_and(int is) { return __ockl_wgred_and_i32(!!is); }
LDSX_DEVICE int __syncthreads_or(int is) { return __ockl_wgred_or_i32(!!is); }
LDSX_DEVICE unsigned __lane_id() { return __builtin_amdgcn_mbcnt_hi(-1, __builtin_amdgcn_mbcnt_lo(-1, 0)); }
LDSX_DEVICE unsigned long long __ballot(int is) { return __builtin_amdgcn_ballot_w64(is); }
LDSX_DEVICE int __ldsx_from_lane(int word, int lane) { return __builtin_amdgcn_ds_bpermute(lane * 4, word); }
#else
LDSX_AXES(threadIdx, __nvvm_read_ptx_sreg_tid_)
LDSX_AXES(blockIdx, __nvvm_read_ptx_sreg_ctaid_)
LDSX_AXES(blockDim, __nvvm_read_ptx_sreg_ntid_)
LDSX_AXES(gridDim, __nvvm_read_ptx_sreg_nctaid_)
static constexpr int warpSize = 32;
LDSX_DEVICE void __syncwarp(unsigned mask = -1) { __nvvm_bar_warp_sync(mask); }
LDSX_DEVICE void __threadfence_block() { __nvvm_membar_cta(); }
LDSX_DEVICE void __threadfence() { __nvvm_membar_gl(); }
LDSX_DEVICE void __threadfence_system() { __nvvm_membar_sys(); }
LDSX_DEVICE int __syncthreads_count(int is) { return __nvvm_bar0_popc(is); }
LDSX_DEVICE int __syncthreads_and(int is) { return __nvvm_bar0_and(is); }
LDSX_DEVICE int __syncthreads_or(int is) { return __nvvm_bar0_or(is); }
LDSX_DEVICE unsigned __lane_id() { return __nvvm_read_ptx_sreg_laneid(); }
LDSX_DEVICE unsigned __ballot(int is) { return __nvvm_vote_ballot_sync(-1, is); }
LDSX_DEVICE int __ldsx_from_lane(int word, int lane) { return __nvvm_shfl_sync_idx_i32(-1, word, lane, 31); }
LDSX_DEVICE size_t __cvta_generic_to_shared(const void *p) { return (size_t)(const __attribute__((address_space(3))) void *)p; }
#endif

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

LDSX_DEVICE unsigned long long __activemask() { return __ballot(1); }
LDSX_DEVICE int __any(int is) { return __ballot(is) != 0; }
LDSX_DEVICE int __all(int is) { return __ballot(!is) == 0; }
LDSX_DEVICE unsigned long long __ballot_sync(unsigned long long mask, int is) { return __ballot(is) & mask; }
LDSX_DEVICE int __any_sync(unsigned long long mask, int is) { return __ballot_sync(mask, is) != 0; }
LDSX_DEVICE int __all_sync(unsigned long long mask, int is) { return __ballot_sync(mask, !is) == 0; }

template <class T> LDSX_DEVICE T __ldsx_shuffle(T value, int lane) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  for (int &word : words) word = __ldsx_from_lane(word, lane);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}
// `own` is the lane's place in its group of `width`. One that would leave the group keeps its value.
#define LDSX_SHUFFLE(name, place)                                                                   \
  template <class T> LDSX_DEVICE T name(T value, int n, int width = warpSize) {                    \
    int own = __lane_id() & (width - 1), from = place;                                             \
    return __ldsx_shuffle(value, __lane_id() + (from >= 0 && from < width ? from - own : 0));      \
  }                                                                                                \
  template <class T> LDSX_DEVICE T name##_sync(unsigned long long, T value, int n, int width = warpSize) { \
    return name(value, n, width);                                                                  \
  }
LDSX_SHUFFLE(__shfl, n & (width - 1))
LDSX_SHUFFLE(__shfl_up, own - n)
LDSX_SHUFFLE(__shfl_down, own + n)
LDSX_SHUFFLE(__shfl_xor, own ^ n)

template <class T> struct __ldsx_same { typedef T type; };
#define LDSX_ATOMIC(name, builtin)                                                        \
  template <class T> LDSX_DEVICE T name(T *at, typename __ldsx_same<T>::type value) {    \
    return builtin(at, value, __ATOMIC_RELAXED);                                         \
  }
LDSX_ATOMIC(atomicAdd, __atomic_fetch_add) LDSX_ATOMIC(unsafeAtomicAdd, __atomic_fetch_add)
LDSX_ATOMIC(atomicAdd_block, __atomic_fetch_add) LDSX_ATOMIC(atomicSub, __atomic_fetch_sub)
LDSX_ATOMIC(atomicMin, __atomic_fetch_min) LDSX_ATOMIC(atomicMax, __atomic_fetch_max)
LDSX_ATOMIC(atomicAnd, __atomic_fetch_and) LDSX_ATOMIC(atomicOr, __atomic_fetch_or)
LDSX_ATOMIC(atomicXor, __atomic_fetch_xor)
template <class T> LDSX_DEVICE T atomicExch(T *at, typename __ldsx_same<T>::type value) {
  T old;
  __atomic_exchange(at, &value, &old, __ATOMIC_RELAXED);
  return old;
}
template <class T> LDSX_DEVICE T atomicCAS(T *at, typename __ldsx_same<T>::type old, typename __ldsx_same<T>::type value) {
  __atomic_compare_exchange(at, &old, &value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return old;
}
#ifdef __HIP__
LDSX_DEVICE unsigned atomicInc(unsigned *at, unsigned top) { return __builtin_amdgcn_atomic_inc32(at, top, __ATOMIC_RELAXED, "agent"); }
LDSX_DEVICE unsigned atomicDec(unsigned *at, unsigned top) { return __builtin_amdgcn_atomic_dec32(at, top, __ATOMIC_RELAXED, "agent"); }
#else
LDSX_DEVICE unsigned atomicInc(unsigned *at, unsigned top) { return __nvvm_atom_inc_gen_ui(at, top); }
LDSX_DEVICE unsigned atomicDec(unsigned *at, unsigned top) { return __nvvm_atom_dec_gen_ui(at, top); }
#endif
template <class T> LDSX_DEVICE T __ldg(const T *at) { return *at; }
LDSX_DEVICE long clock() { return __builtin_readcyclecounter(); }
LDSX_DEVICE long long clock64() { return __builtin_readcyclecounter(); }
