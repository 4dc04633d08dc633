/* A stand-in libamdhip64. HIP's own header checks its signatures and lays out its structs. */
#include <hip/hip_runtime_api.h>

#define MODULE "hip"
#include "python.h"

static int lds_limit(void) { return strcmp(CHIP, "gfx950") ? 65536 : 163840; }

const char *hipGetErrorName(hipError_t error) {
#define NAME(name) if (error == name) return #name;
  NAME(hipErrorInvalidValue) NAME(hipErrorOutOfMemory) NAME(hipErrorInvalidImage)
  NAME(hipErrorNoBinaryForGpu) NAME(hipErrorInvalidHandle) NAME(hipErrorNotFound)
  NAME(hipErrorIllegalAddress) NAME(hipErrorLaunchFailure)
  return "hipErrorUnknown";
}

hipError_t hipRuntimeGetVersion(int *version) { *version = VERSION; return hipSuccess; }
hipError_t hipGetDeviceCount(int *count) { *count = DEVICES; return hipSuccess; }
hipError_t hipSetDevice(int device) { return device ? hipErrorInvalidDevice : hipSuccess; }
hipError_t hipDeviceSynchronize(void) { return python("synchronize()"); }

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
  memset(properties, 0, sizeof *properties);
  strcpy(properties->name, "CPU interpreter (not a GPU)");
  strcpy(properties->gcnArchName, CHIP ":sramecc+:xnack-");
  return hipSetDevice(device);
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t which, int device) {
  if (which != hipDeviceAttributeMaxSharedMemoryPerBlock) return hipErrorInvalidValue;
  *value = lds_limit();
  return hipSetDevice(device);
}

hipError_t hipMalloc(void **address, size_t size) {
  return python("device.allocate(%zu, %zu)", ADDRESS(address), size);
}

hipError_t hipMemcpy(void *to, const void *from, size_t size, hipMemcpyKind kind) {
  if (kind != hipMemcpyHostToDevice && kind != hipMemcpyDeviceToHost) return hipErrorInvalidValue;
  const char *direction = kind == hipMemcpyHostToDevice ? "upload" : "download";
  return python("device.%s(%zu, %zu, %zu)", direction, ADDRESS(to), ADDRESS(from), size);
}

hipError_t hipMemsetAsync(void *to, int byte, size_t size, hipStream_t stream) {
  return python("device.zero(%zu, %d, %zu)", ADDRESS(to), byte, size);
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
  return python("load(%zu, %zu, '" CHIP "')", ADDRESS(module), ADDRESS(image));
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
  return python("find(%zu, %zu, %zu)", ADDRESS(function), ADDRESS(module), ADDRESS(name));
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned gx, unsigned gy, unsigned gz,
                                 unsigned bx, unsigned by, unsigned bz, unsigned dynamic,
                                 hipStream_t stream, void **parameters, void **extra) {
  if (extra) return hipErrorInvalidValue;
  return python("launch(%zu, (%u, %u, %u), (%u, %u, %u), %u, %zu, %d)", ADDRESS(function),
                gx, gy, gz, bx, by, bz, dynamic, ADDRESS(parameters), lds_limit());
}

hipError_t hipEventCreate(hipEvent_t *event) {
  *event = calloc(1, sizeof(double));
  return hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
  /* A release refuses the flags that it does not know. */
  return flags > 3 && VERSION < 60000000 ? hipErrorInvalidValue : hipEventCreate(event);
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  hipError_t status = python("device.log('record')");
  *(double *)event = milliseconds();
  return status;
}

hipError_t hipEventElapsedTime(float *elapsed, hipEvent_t start, hipEvent_t stop) {
  if (!*(double *)start || !*(double *)stop) return hipErrorInvalidHandle;
  *elapsed = *(double *)stop - *(double *)start;
  return hipSuccess;
}
