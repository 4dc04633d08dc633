// Arithmetic on the device, for hip_runtime.h.
#pragma once
#if __has_include(<math.h>)
#include <math.h>
#endif

#ifdef __HIP__
#define LDSX_LIBRARY(name, bits, f) __ocml_##name##_f##bits
#else
#define LDSX_LIBRARY(name, bits, f) __nv_##name##f
#endif
#define LDSX_MATH(name, parameters, ...)                                                            \
  extern "C" __device__ __attribute__((const)) float LDSX_LIBRARY(name, 32, f) parameters(float);  \
  extern "C" __device__ __attribute__((const)) double LDSX_LIBRARY(name, 64, ) parameters(double); \
  LDSX_DEVICE float name##f parameters(float) { return LDSX_LIBRARY(name, 32, f)(__VA_ARGS__); }   \
  LDSX_DEVICE float name parameters(float) { return name##f(__VA_ARGS__); }                        \
  LDSX_DEVICE double name parameters(double) { return LDSX_LIBRARY(name, 64, )(__VA_ARGS__); }     \
  namespace std { using ::name; }
// Those that the chip does itself need no library.
#define LDSX_NATIVE(name, parameters, ...)                                                 \
  LDSX_DEVICE float name##f parameters(float) { return __builtin_##name##f(__VA_ARGS__); } \
  LDSX_DEVICE float name parameters(float) { return name##f(__VA_ARGS__); }                \
  LDSX_DEVICE double name parameters(double) { return __builtin_##name(__VA_ARGS__); }     \
  namespace std { using ::name; }
#define LDSX_1(T) (T x)
#define LDSX_2(T) (T x, T y)
#define LDSX_3(T) (T x, T y, T z)
#define LDSX_UNARY(name) LDSX_MATH(name, LDSX_1, x)
LDSX_UNARY(exp) LDSX_UNARY(exp2) LDSX_UNARY(exp10) LDSX_UNARY(expm1) LDSX_UNARY(log) LDSX_UNARY(log2)
LDSX_UNARY(log10) LDSX_UNARY(log1p) LDSX_UNARY(sin) LDSX_UNARY(cos) LDSX_UNARY(tan) LDSX_UNARY(asin)
LDSX_UNARY(acos) LDSX_UNARY(atan) LDSX_UNARY(sinh) LDSX_UNARY(cosh) LDSX_UNARY(tanh) LDSX_UNARY(erf)
LDSX_UNARY(erfc) LDSX_UNARY(rsqrt) LDSX_UNARY(cbrt) LDSX_UNARY(lgamma) LDSX_UNARY(tgamma)
LDSX_MATH(pow, LDSX_2, x, y) LDSX_MATH(atan2, LDSX_2, x, y) LDSX_MATH(hypot, LDSX_2, x, y)
LDSX_MATH(fmod, LDSX_2, x, y)
LDSX_NATIVE(sqrt, LDSX_1, x) LDSX_NATIVE(fabs, LDSX_1, x) LDSX_NATIVE(floor, LDSX_1, x)
LDSX_NATIVE(ceil, LDSX_1, x) LDSX_NATIVE(trunc, LDSX_1, x) LDSX_NATIVE(rint, LDSX_1, x)
LDSX_NATIVE(round, LDSX_1, x) LDSX_NATIVE(fmin, LDSX_2, x, y) LDSX_NATIVE(fmax, LDSX_2, x, y)
LDSX_NATIVE(copysign, LDSX_2, x, y) LDSX_NATIVE(fma, LDSX_3, x, y, z)

#define LDSX_ORDERED(T, A, B)                                                 \
  LDSX_BOTH T min(A x, B y) { return (T)y < (T)x ? (T)y : (T)x; }             \
  LDSX_BOTH T max(A x, B y) { return (T)x < (T)y ? (T)y : (T)x; }
#define LDSX_MIXED(T, Other) LDSX_ORDERED(T, T, T) LDSX_ORDERED(T, T, Other) LDSX_ORDERED(T, Other, T)
LDSX_ORDERED(int, int, int) LDSX_MIXED(unsigned, int) LDSX_MIXED(long, int) LDSX_MIXED(unsigned long, int)
LDSX_MIXED(long long, int) LDSX_MIXED(unsigned long long, int) LDSX_ORDERED(float, float, float)
LDSX_MIXED(double, float)
LDSX_DEVICE int abs(int x) { return x < 0 ? -x : x; }
LDSX_DEVICE float abs(float x) { return fabsf(x); }
LDSX_DEVICE double abs(double x) { return fabs(x); }
LDSX_DEVICE float __expf(float x) { return expf(x); }
LDSX_DEVICE float __logf(float x) { return logf(x); }
LDSX_DEVICE float __log2f(float x) { return log2f(x); }
LDSX_DEVICE float __sinf(float x) { return sinf(x); }
LDSX_DEVICE float __cosf(float x) { return cosf(x); }
LDSX_DEVICE float __powf(float x, float y) { return powf(x, y); }
LDSX_DEVICE float __fdividef(float x, float y) { return x / y; }
LDSX_DEVICE float __frcp_rn(float x) { return 1 / x; }
LDSX_DEVICE double __drcp_rn(double x) { return 1 / x; }
LDSX_DEVICE float __fsqrt_rn(float x) { return sqrtf(x); }
LDSX_DEVICE float __frsqrt_rn(float x) { return rsqrtf(x); }
LDSX_DEVICE float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
LDSX_DEVICE float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
LDSX_DEVICE int __popc(unsigned x) { return __builtin_popcount(x); }
LDSX_DEVICE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
LDSX_DEVICE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
LDSX_DEVICE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
LDSX_DEVICE int __ffs(int x) { return __builtin_ffs(x); }
LDSX_DEVICE int __ffsll(long long x) { return __builtin_ffsll(x); }
LDSX_DEVICE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
LDSX_DEVICE int __mul24(int x, int y) { return (x << 8 >> 8) * (y << 8 >> 8); }
LDSX_DEVICE unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
LDSX_DEVICE unsigned __umulhi(unsigned x, unsigned y) { return (unsigned long long)x * y >> 32; }
#define LDSX_CAST(name, From, To) LDSX_DEVICE To name(From x) { return __builtin_bit_cast(To, x); }
LDSX_CAST(__float_as_int, float, int) LDSX_CAST(__float_as_uint, float, unsigned)
LDSX_CAST(__int_as_float, int, float) LDSX_CAST(__uint_as_float, unsigned, float)
LDSX_CAST(__double_as_longlong, double, long long) LDSX_CAST(__longlong_as_double, long long, double)
