// The runtime's host calls, for hip_runtime.h. Only launches matter here, so the rest take anything.
#pragma once

#define LDSX_TYPES(p)                                                                               \
  enum p##Error_t { p##Success, p##ErrorInvalidValue, p##ErrorUnknown };                            \
  enum p##MemcpyKind { p##MemcpyHostToHost, p##MemcpyHostToDevice, p##MemcpyDeviceToHost,           \
                       p##MemcpyDeviceToDevice, p##MemcpyDefault };                                 \
  enum p##Setting { p##EventDisableTiming,                                                          \
         p##FuncAttributeMaxDynamicSharedMemorySize, p##StreamNonBlocking, p##HostMallocDefault,    \
         p##DeviceAttributeWarpSize, p##DeviceAttributeMultiprocessorCount,                         \
         p##DeviceAttributeMaxThreadsPerBlock, p##DeviceAttributeMaxSharedMemoryPerBlock };         \
  typedef struct p##Stream *p##Stream_t;                                                            \
  typedef struct p##Event *p##Event_t;                                                              \
  static constexpr p##Stream_t p##StreamDefault = nullptr;                                          \
  typedef struct p##DeviceProp {                                                                    \
    char name[256], gcnArchName[256];                                                               \
    size_t totalGlobalMem, sharedMemPerBlock;                                                       \
    int warpSize, maxThreadsPerBlock, multiProcessorCount, clockRate, major, minor;                 \
  } p##DeviceProp_t;                                                                                \
  const char *p##GetErrorString(p##Error_t), *p##GetErrorName(p##Error_t);                          \
  extern "C" p##Error_t __##p##PushCallConfiguration(dim3, dim3, size_t = 0, p##Stream_t = 0);      \
  extern "C" p##Error_t p##ConfigureCall(dim3, dim3, size_t = 0, p##Stream_t = 0);                  \
  extern "C" p##Error_t p##LaunchKernel(const void *, dim3, dim3, void **, size_t, p##Stream_t);
LDSX_TYPES(hip)
LDSX_TYPES(cuda)

#define hipLaunchKernelGGL(kernel, grid, block, bytes, stream, ...) \
  kernel<<<grid, block, bytes, stream>>>(__VA_ARGS__)
#define HIP_SYMBOL(name) name

#define LDSX_CALL(name)                                       \
  template <class... Any> hipError_t hip##name(Any &&...);    \
  template <class... Any> cudaError_t cuda##name(Any &&...);
LDSX_CALL(Malloc) LDSX_CALL(MallocManaged) LDSX_CALL(MallocAsync) LDSX_CALL(MallocHost) LDSX_CALL(HostMalloc)
LDSX_CALL(HostAlloc) LDSX_CALL(MallocPitch) LDSX_CALL(Free) LDSX_CALL(FreeAsync) LDSX_CALL(FreeHost)
LDSX_CALL(HostFree) LDSX_CALL(Memcpy) LDSX_CALL(MemcpyAsync) LDSX_CALL(Memcpy2D) LDSX_CALL(MemcpyToSymbol)
LDSX_CALL(MemcpyFromSymbol) LDSX_CALL(Memset) LDSX_CALL(MemsetAsync) LDSX_CALL(DeviceSynchronize)
LDSX_CALL(DeviceReset) LDSX_CALL(DeviceGetAttribute) LDSX_CALL(GetDevice) LDSX_CALL(SetDevice)
LDSX_CALL(GetDeviceCount) LDSX_CALL(GetDeviceProperties) LDSX_CALL(GetLastError) LDSX_CALL(PeekAtLastError)
LDSX_CALL(StreamCreate) LDSX_CALL(StreamCreateWithFlags) LDSX_CALL(StreamDestroy) LDSX_CALL(StreamSynchronize)
LDSX_CALL(StreamWaitEvent) LDSX_CALL(EventCreate)
LDSX_CALL(EventCreateWithFlags) LDSX_CALL(EventRecord) LDSX_CALL(EventSynchronize)
LDSX_CALL(EventElapsedTime) LDSX_CALL(EventDestroy) LDSX_CALL(FuncSetAttribute)
