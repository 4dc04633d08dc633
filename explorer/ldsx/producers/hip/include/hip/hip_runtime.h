// Stands in for HIP's and CUDA's runtime headers on a machine that has neither. It is enough to
// compile most kernels and their launches for ldsx to read. Nothing made with it is meant to run.
#pragma once

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((device))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(n) __attribute__((aligned(n)))
#ifdef __HIP__
#define __HIP_PLATFORM_AMD__ 1
#define __launch_bounds__(n, ...) __attribute__((amdgpu_flat_work_group_size(1, n)))
#else
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#endif
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define LDSX_DEVICE static __device__ __forceinline__
#define LDSX_BOTH __host__ __device__ __forceinline__

// Clang's wrappers of the C++ library call these on the device, so they come before any of it.
extern "C" __device__ void *malloc(__SIZE_TYPE__);
extern "C" __device__ void free(void *);
extern "C" __device__ int printf(const char *, ...);
#include <stddef.h>
#include <stdint.h>
#if __has_include(<stdlib.h>)
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#endif
typedef unsigned uint;
typedef unsigned char uchar;
LDSX_DEVICE void __assert_fail(const char *, const char *, unsigned, const char *) { __builtin_trap(); }
LDSX_DEVICE void *memcpy(void *to, const void *from, size_t n) { return __builtin_memcpy(to, from, n); }
LDSX_DEVICE void *memset(void *to, int byte, size_t n) { return __builtin_memset(to, byte, n); }

#define LDSX_VECTOR_OP(op)                                                                        \
  template <class V, class T = typename V::__ldsx_element, class Other>                          \
  LDSX_BOTH V &operator op##=(V &a, const Other &b) {                                            \
    for (unsigned i = 0; i < sizeof(V) / sizeof(T); i++) {                                       \
      if constexpr (__is_same(V, Other)) (&a.x)[i] op##= (&b.x)[i];                              \
      else (&a.x)[i] op##= b;                                                                    \
    }                                                                                            \
    return a;                                                                                    \
  }                                                                                              \
  template <class V, class = typename V::__ldsx_element>                                         \
  LDSX_BOTH V operator op(V a, const V &b) { return a op##= b; }                                 \
  template <class V> LDSX_BOTH V operator op(V a, typename V::__ldsx_element b) { return a op##= b; } \
  template <class V> LDSX_BOTH V operator op(typename V::__ldsx_element a, V b) {                \
    for (unsigned i = 0; i < sizeof(V) / sizeof(a); i++) (&b.x)[i] = a op (&b.x)[i];             \
    return b;                                                                                    \
  }
LDSX_VECTOR_OP(+) LDSX_VECTOR_OP(-) LDSX_VECTOR_OP(*) LDSX_VECTOR_OP(/)

#define LDSX_VECTORS(name, T)                                                      \
  struct name##1 { T x; };                                                         \
  struct __align__(2 * sizeof(T)) name##2 { typedef T __ldsx_element; T x, y; };               \
  struct name##3 { typedef T __ldsx_element; T x, y, z; };                         \
  struct __align__(4 * sizeof(T)) name##4 { typedef T __ldsx_element; T x, y, z, w; };         \
  LDSX_BOTH name##2 make_##name##2(T x, T y) { return {x, y}; }                    \
  LDSX_BOTH name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }            \
  LDSX_BOTH name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
LDSX_VECTORS(char, signed char) LDSX_VECTORS(uchar, unsigned char)
LDSX_VECTORS(short, short) LDSX_VECTORS(ushort, unsigned short)
LDSX_VECTORS(int, int) LDSX_VECTORS(uint, unsigned)
LDSX_VECTORS(long, long) LDSX_VECTORS(ulong, unsigned long)
LDSX_VECTORS(longlong, long long) LDSX_VECTORS(ulonglong, unsigned long long)
LDSX_VECTORS(float, float) LDSX_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;
  LDSX_BOTH constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

#include "ldsx_device.h"
#include "ldsx_host.h"
#include "ldsx_math.h"
