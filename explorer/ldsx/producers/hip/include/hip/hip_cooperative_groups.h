// Stands in for the groups within one workgroup. See hip_runtime.h.
#pragma once
#include "hip_runtime.h"

namespace cooperative_groups {
struct thread_block {
  LDSX_DEVICE void sync() { __syncthreads(); }
  LDSX_DEVICE unsigned thread_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
  LDSX_DEVICE unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  LDSX_DEVICE unsigned num_threads() { return size(); }
  LDSX_DEVICE dim3 thread_index() { return dim3(threadIdx.x, threadIdx.y, threadIdx.z); }
  LDSX_DEVICE dim3 group_index() { return dim3(blockIdx.x, blockIdx.y, blockIdx.z); }
};
template <unsigned N> struct thread_block_tile {
  static_assert(N <= 64, "a tile lies within one wave");
  LDSX_DEVICE void sync() { __syncwarp(); }
  LDSX_DEVICE unsigned thread_rank() { return thread_block::thread_rank() % N; }
  LDSX_DEVICE unsigned meta_group_rank() { return thread_block::thread_rank() / N; }
  LDSX_DEVICE unsigned meta_group_size() { return (thread_block::size() + N - 1) / N; }
  LDSX_DEVICE constexpr unsigned size() { return N; }
  LDSX_DEVICE constexpr unsigned num_threads() { return N; }
  template <class T> LDSX_DEVICE T shfl(T value, int n) { return __shfl(value, n, N); }
  template <class T> LDSX_DEVICE T shfl_up(T value, int n) { return __shfl_up(value, n, N); }
  template <class T> LDSX_DEVICE T shfl_down(T value, int n) { return __shfl_down(value, n, N); }
  template <class T> LDSX_DEVICE T shfl_xor(T value, int n) { return __shfl_xor(value, n, N); }
};
LDSX_DEVICE thread_block this_thread_block() { return {}; }
template <unsigned N, class Group> LDSX_DEVICE thread_block_tile<N> tiled_partition(const Group &) { return {}; }
template <class Group> LDSX_DEVICE void sync(const Group &group) { group.sync(); }
} // namespace cooperative_groups
