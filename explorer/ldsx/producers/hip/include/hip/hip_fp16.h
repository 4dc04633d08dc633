// Stands in for the headers of the 16-bit float types. See hip_runtime.h.
#pragma once
#include "hip_runtime.h"

#define LDSX_PAIR_OP(Pair, op, name)                                                    \
  LDSX_BOTH Pair operator op(Pair a, Pair b) { return {a.x op b.x, a.y op b.y}; }       \
  LDSX_BOTH Pair &operator op##=(Pair &a, Pair b) { return a = a op b; }                \
  LDSX_BOTH Pair name##2(Pair a, Pair b) { return a op b; }                             \
  LDSX_BOTH decltype(Pair::x) name(decltype(Pair::x) a, decltype(Pair::x) b) { return a op b; }
#define LDSX_SMALL_FLOAT(T, Pair, name)                                                 \
  struct __align__(4) Pair { T x, y; };                                                 \
  LDSX_PAIR_OP(Pair, +, __hadd) LDSX_PAIR_OP(Pair, -, __hsub) LDSX_PAIR_OP(Pair, *, __hmul) \
  LDSX_BOTH T __hfma(T a, T b, T c) { return a * b + c; }                               \
  LDSX_BOTH Pair __hfma2(Pair a, Pair b, Pair c) { return a * b + c; }                  \
  LDSX_BOTH T __hmax(T a, T b) { return a < b ? b : a; }                                \
  LDSX_BOTH T __hmin(T a, T b) { return a < b ? a : b; }                                \
  LDSX_BOTH T __hneg(T a) { return -a; }                                                \
  LDSX_BOTH Pair __hgt2(Pair a, Pair b) { return {(T)(a.x > b.x), (T)(a.y > b.y)}; }    \
  LDSX_BOTH T hexp(T a) { return (T)__builtin_expf(a); }                                \
  LDSX_BOTH T hexp2(T a) { return (T)__builtin_exp2f(a); }                              \
  LDSX_BOTH Pair h2exp2(Pair a) { return {hexp2(a.x), hexp2(a.y)}; }                    \
  LDSX_BOTH Pair make_##name##2(T x, T y) { return {x, y}; }                            \
  LDSX_BOTH Pair __##name##2##name##2(T x) { return {x, x}; }                           \
  LDSX_BOTH Pair __float2##name##2_rn(float x) { return {(T)x, (T)x}; }                 \
  LDSX_BOTH T __int2##name##_rn(int x) { return (T)x; }                                 \
  LDSX_BOTH int __##name##2int_rn(T x) { return (int)__builtin_rintf(x); }              \
  LDSX_BOTH T __ushort_as_##name(unsigned short x) { return __builtin_bit_cast(T, x); } \
  LDSX_BOTH unsigned short __##name##_as_ushort(T x) {                                  \
    return __builtin_bit_cast(unsigned short, x);                                       \
  }                                                                                     \
  LDSX_BOTH float __low2float(Pair a) { return a.x; }                                   \
  LDSX_BOTH float __high2float(Pair a) { return a.y; }                                  \
  LDSX_BOTH T __float2##name(float x) { return (T)x; }                                  \
  LDSX_BOTH T __float2##name##_rn(float x) { return (T)x; }                             \
  LDSX_BOTH float __##name##2float(T x) { return x; }                                   \
  LDSX_BOTH float2 __##name##22float2(Pair a) { return {(float)a.x, (float)a.y}; }      \
  LDSX_BOTH Pair __float22##name##2_rn(float2 a) { return {(T)a.x, (T)a.y}; }           \
  LDSX_BOTH Pair __floats2##name##2_rn(float x, float y) { return {(T)x, (T)y}; }       \
  LDSX_BOTH Pair __halves2##name##2(T x, T y) { return {x, y}; }

typedef _Float16 __half, half;
typedef __bf16 __hip_bfloat16, hip_bfloat16, __nv_bfloat16;
LDSX_SMALL_FLOAT(__half, __half2, half)
LDSX_SMALL_FLOAT(__hip_bfloat16, __hip_bfloat162, bfloat16)
typedef __half2 half2;
typedef __hip_bfloat162 __nv_bfloat162;
