/* A stand-in libcuda for one sm_90. CUDA's own header checks its signatures and, as it does for
   the real library, turns names such as cuMemAlloc into cuMemAlloc_v2. */
#include <cuda.h>

#define MODULE "cuda"
#include "python.h"

static int initialized, has_context;
#define IN_CONTEXT(...) (has_context ? python(__VA_ARGS__) : CUDA_ERROR_INVALID_CONTEXT)

CUresult cuGetErrorName(CUresult error, const char **text) {
#define NAME(name) if (error == name) { *text = #name; return CUDA_SUCCESS; }
  NAME(CUDA_ERROR_INVALID_VALUE) NAME(CUDA_ERROR_NO_DEVICE) NAME(CUDA_ERROR_INVALID_PTX)
  NAME(CUDA_ERROR_NOT_FOUND) NAME(CUDA_ERROR_INVALID_CONTEXT) NAME(CUDA_ERROR_NOT_INITIALIZED)
  *text = NULL;
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuInit(unsigned flags) {
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  initialized = !visible || *visible;
  return initialized ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int *count) {
  *count = 1;
  return initialized ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDriverGetVersion(int *version) { *version = CUDA_VERSION; return CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { *device = ordinal; return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { has_context = !!context; return CUDA_SUCCESS; }
CUresult cuCtxSynchronize(void) { return IN_CONTEXT("device.log('synchronize')"); }

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  *context = (CUcontext)&has_context;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  snprintf(name, size, "CUDA stand-in (not a GPU)");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) {
  if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) *value = 9;
  else if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) *value = 0;
  else if (which == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) *value = 227 * 1024;
  else return CUDA_ERROR_INVALID_VALUE;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
  return IN_CONTEXT("device.allocate(%zu, %zu)", ADDRESS(address), size);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) {
  return IN_CONTEXT("device.upload(%zu, %zu, %zu)", ADDRESS(to), ADDRESS(from), size);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) {
  return IN_CONTEXT("device.download(%zu, %zu, %zu)", ADDRESS(to), ADDRESS(from), size);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t size, CUstream stream) {
  return IN_CONTEXT("device.zero(%zu, %d, %zu)", ADDRESS(to), byte, size);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  return IN_CONTEXT("load(%zu, %zu)", ADDRESS(module), ADDRESS(image));
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  return IN_CONTEXT("find(%zu, %zu, %zu)", ADDRESS(function), ADDRESS(module), ADDRESS(name));
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute which, CUfunction function) {
  if (which != CU_FUNC_ATTRIBUTE_NUM_REGS) return CUDA_ERROR_INVALID_VALUE;
  return IN_CONTEXT("registers(%zu, %zu)", ADDRESS(value), ADDRESS(function));
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value) {
  if (which != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return CUDA_ERROR_INVALID_VALUE;
  return IN_CONTEXT("allow_dynamic(%zu, %d)", ADDRESS(function), value);
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned dynamic, CUstream stream,
                        void **parameters, void **extra) {
  if (extra) return CUDA_ERROR_INVALID_VALUE;
  return IN_CONTEXT("launch(%zu, (%u, %u, %u), (%u, %u, %u), %u, %zu)", ADDRESS(function),
                    gx, gy, gz, bx, by, bz, dynamic, ADDRESS(parameters));
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  *event = calloc(1, sizeof(double));
  return flags & CU_EVENT_DISABLE_TIMING ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  *(double *)event = milliseconds();
  return CUDA_SUCCESS;
}

/* CUDA 13's header renames this one; drivers keep the first name for older programs. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *elapsed, CUevent start, CUevent stop) {
  *elapsed = *(double *)stop - *(double *)start;
  return CUDA_SUCCESS;
}
