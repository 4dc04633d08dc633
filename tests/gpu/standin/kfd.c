/* A stand-in for the amdgpu kernel driver (KFD), preloaded under the real libamdhip64 and ROCr.
   Device memory is host memory. A thread serves each queue, and hands its dispatches to kfd.py.
   TOPOLOGY is the folder that stands for the driver's part of sysfs. */
#define _GNU_SOURCE
#include <amdgpu.h>
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>
#include <linux/kfd_ioctl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MODULE "kfd"
#include "python.h"

#define GPU_ID 4321 /* as in topology.py */
#define CAPACITY (8ull << 30)
#define NS_PER_TICK 10
#define MOST_QUEUES 256

#define LIBC(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
/* Python loads HIP privately, so RTLD_NEXT does not see ROCr. */
#define ROCR(name) \
  ((__typeof__(&name))dlsym(dlopen("libhsa-runtime64.so.1", RTLD_NOW | RTLD_NOLOAD), #name))

static uint64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}

/* Files */

static int kfd = -1, render_node = -1;

static const char *redirected(const char *path, char *room) {
  static const char sysfs[] = "/sys/devices/virtual/kfd/kfd/topology";
  if (!path || strncmp(path, sysfs, sizeof sysfs - 1)) return path;
  snprintf(room, PATH_MAX, "%s%s", TOPOLOGY, path + sizeof sysfs - 1);
  return room;
}

FILE *fopen(const char *path, const char *mode) {
  char room[PATH_MAX];
  return LIBC(fopen)(redirected(path, room), mode);
}

DIR *opendir(const char *path) {
  char room[PATH_MAX];
  return LIBC(opendir)(redirected(path, room));
}

int open(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  int mode = va_arg(rest, int);
  va_end(rest);
  if (!strcmp(path, "/dev/kfd")) return kfd = memfd_create("kfd", MFD_CLOEXEC);
  if (!strncmp(path, "/dev/dri/renderD", 16)) return render_node = memfd_create("drm", MFD_CLOEXEC);
  return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

static void *host_memory(void *at, size_t size, int fixed) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | fixed;
  return (void *)syscall(SYS_mmap, at, size, PROT_READ | PROT_WRITE, flags, -1, 0);
}

void *mmap(void *at, size_t size, int protection, int flags, int file, off_t offset) {
  if (file >= 0 && (file == kfd || file == render_node))
    return host_memory(at, size, flags & MAP_FIXED);
  return (void *)syscall(SYS_mmap, at, size, protection, flags, file, offset);
}

/* libdrm */

int drmOpenRender(int minor) { return -1; }
int amdgpu_device_deinitialize(amdgpu_device_handle device) { return 0; }
int amdgpu_device_get_fd(amdgpu_device_handle device) { return render_node = dup(render_node); }

int amdgpu_device_initialize(int file, uint32_t *major, uint32_t *minor,
                             amdgpu_device_handle *device) {
  *device = (amdgpu_device_handle)1;
  return 0;
}

const char *amdgpu_get_marketing_name(amdgpu_device_handle device) {
  return "CPU interpreter (not a GPU)";
}

int amdgpu_query_gpu_info(amdgpu_device_handle device, struct amdgpu_gpu_info *info) {
  *info = (struct amdgpu_gpu_info){.gpu_counter_freq = 1000000 / NS_PER_TICK}; /* kHz */
  return 0;
}

/* ROCr. But for the limits of images, these calls are only watched: a packet holds bare addresses,
   and the interpreter needs the code object and the bounds of each buffer. */

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t which, void *value) {
  if ((int)which < HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS ||
      (int)which > HSA_EXT_AGENT_INFO_IMAGE_LINEAR_ROW_PITCH_ALIGNMENT + 1)
    return ROCR(hsa_agent_get_info)(agent, which, value);
  *(uint32_t *)value = 16;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool, size_t size, uint32_t flags,
                                          void **address) {
  hsa_status_t status = ROCR(hsa_amd_memory_pool_allocate)(pool, size, flags, address);
  if (!status) python("allocated(%zu, %zu)", ADDRESS(*address), size);
  return status;
}

hsa_status_t hsa_code_object_reader_create_from_memory(const void *image, size_t size,
                                                       hsa_code_object_reader_t *reader) {
  python("reading(%zu, %zu)", ADDRESS(image), size);
  return ROCR(hsa_code_object_reader_create_from_memory)(image, size, reader);
}

hsa_status_t hsa_executable_symbol_get_info(hsa_executable_symbol_t symbol,
                                            hsa_executable_symbol_info_t which, void *value) {
  __typeof__(&hsa_executable_symbol_get_info) ask = ROCR(hsa_executable_symbol_get_info);
  hsa_status_t status = ask(symbol, which, value);
  if (!status && which == HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT) {
    uint32_t length = 0;
    ask(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH, &length);
    char name[length + 1];
    ask(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME, name);
    python("found(%zu, %zu, %u)", *(size_t *)value, ADDRESS(name), length);
  }
  return status;
}

/* Queues */

static struct queue {
  struct kfd_ioctl_create_queue_args made;
  pthread_t server;
  volatile int destroyed;
} queues[MOST_QUEUES];

static void wait_for_signals(const hsa_barrier_and_packet_t *barrier) {
  for (int k = 0; k < 5; k++) {
    const amd_signal_t *signal = (amd_signal_t *)barrier->dep_signal[k].handle;
    while (signal && signal->value) usleep(100);
  }
}

static void *serve(void *argument) {
  struct queue *queue = argument;
  hsa_kernel_dispatch_packet_t *ring = (void *)queue->made.ring_base_address;
  volatile uint64_t *read = (void *)queue->made.read_pointer_address;
  volatile uint64_t *written = (void *)queue->made.write_pointer_address;
  while (!queue->destroyed) {
    hsa_kernel_dispatch_packet_t *packet = ring + *read % (queue->made.ring_size / sizeof *ring);
    int type = __atomic_load_n(&packet->header, __ATOMIC_ACQUIRE) & 0xff;
    if (type == HSA_PACKET_TYPE_INVALID || *read >= *written) {
      usleep(200);
      continue;
    }
    uint64_t start = nanoseconds();
    if (type == HSA_PACKET_TYPE_BARRIER_AND) wait_for_signals((void *)packet);
    if (python("execute(%zu)", ADDRESS(packet))) abort(); /* as ROCr does on a fault */
    amd_signal_t *done = (amd_signal_t *)packet->completion_signal.handle;
    packet->header = HSA_PACKET_TYPE_INVALID;
    __atomic_add_fetch(read, 1, __ATOMIC_SEQ_CST);
    if (done) {
      done->start_ts = start / NS_PER_TICK;
      done->end_ts = nanoseconds() / NS_PER_TICK;
      __atomic_sub_fetch(&done->value, 1, __ATOMIC_SEQ_CST);
    }
  }
  return NULL;
}

/* The driver's calls. Those that are not named succeed and do nothing. */

static int fail(int cause) {
  errno = cause;
  return -1;
}

int ioctl(int file, unsigned long request, ...) {
  static uint32_t allocations, events, queue_count;
  va_list rest;
  va_start(rest, request);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  if (file < 0 || file != kfd) return syscall(SYS_ioctl, file, request, argument);
#define ON(NAME, name) \
  for (struct kfd_ioctl_##name##_args *a = argument; \
       a && _IOC_NR(request) == _IOC_NR(AMDKFD_IOC_##NAME); a = NULL)
  ON(GET_VERSION, get_version) { a->major_version = 1, a->minor_version = 11; }
  ON(GET_PROCESS_APERTURES_NEW, get_process_apertures_new) {
    struct kfd_process_device_apertures *gpu = (void *)a->kfd_process_device_apertures_ptr;
    if (a->num_of_nodes)
      *gpu = (struct kfd_process_device_apertures){
          .lds_base = 1ull << 48, .lds_limit = (1ull << 48) + UINT32_MAX,
          .scratch_base = 2ull << 48, .scratch_limit = (2ull << 48) + UINT32_MAX,
          .gpuvm_base = 0x10000, .gpuvm_limit = (1ull << 47) - 1, .gpu_id = GPU_ID};
    a->num_of_nodes = 1;
  }
  ON(GET_CLOCK_COUNTERS, get_clock_counters) {
    a->cpu_clock_counter = a->system_clock_counter = nanoseconds();
    a->gpu_clock_counter = a->cpu_clock_counter / NS_PER_TICK;
    a->system_clock_freq = 1000000000;
  }
  ON(AVAILABLE_MEMORY, get_available_memory) { a->available = CAPACITY; }
  ON(ALLOC_MEMORY_OF_GPU, alloc_memory_of_gpu) {
    if (a->size > CAPACITY) return fail(ENOMEM);
    a->handle = __atomic_add_fetch(&allocations, 1, __ATOMIC_SEQ_CST);
    if (a->flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR) return 0;
    if (a->va_addr) host_memory((void *)a->va_addr, a->size, MAP_FIXED);
    a->mmap_offset = a->handle << 12;
  }
  ON(MAP_MEMORY_TO_GPU, map_memory_to_gpu) { a->n_success = a->n_devices; }
  ON(UNMAP_MEMORY_FROM_GPU, unmap_memory_from_gpu) { a->n_success = a->n_devices; }
  ON(CREATE_EVENT, create_event) {
    uint32_t slot = __atomic_add_fetch(&events, 1, __ATOMIC_SEQ_CST) % KFD_SIGNAL_EVENT_LIMIT;
    a->event_id = a->event_slot_index = a->event_trigger_data = slot;
    a->event_page_offset = 4096;
  }
  ON(WAIT_EVENTS, wait_events) { /* there are no interrupts, so the runtime polls */
    usleep(1000);
    a->wait_result = KFD_IOC_WAIT_RESULT_TIMEOUT;
  }
  ON(CREATE_QUEUE, create_queue) {
    a->queue_id = __atomic_add_fetch(&queue_count, 1, __ATOMIC_SEQ_CST);
    if (a->queue_id >= MOST_QUEUES) return fail(ENOMEM);
    a->doorbell_offset = 0x10000 + 8 * a->queue_id;
    queues[a->queue_id].made = *a;
    pthread_create(&queues[a->queue_id].server, NULL, serve, &queues[a->queue_id]);
  }
  ON(DESTROY_QUEUE, destroy_queue) {
    queues[a->queue_id].destroyed = 1;
    pthread_join(queues[a->queue_id].server, NULL);
  }
  ON(SET_XNACK_MODE, set_xnack_mode) { a->xnack_enabled = a->xnack_enabled > 0; }
  ON(SVM, svm) { return fail(EINVAL); }
  return 0;
}
