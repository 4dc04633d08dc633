/* Calls a function of the stand-in's Python half, in the process that loaded the library.
   MODULE names that half, and ROOT the folder that it is imported from. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

extern int PyGILState_Ensure(void), PyRun_SimpleString(const char *);
extern void PyGILState_Release(int);

#define ADDRESS(pointer) ((size_t)(pointer))
#define UNKNOWN_ERROR 999 /* in HIP and in CUDA */

/* The call is given as for printf. It returns an error code, or None for success. */
static int python(const char *format, ...) {
  char script[8192], call[512];
  int status = UNKNOWN_ERROR;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(call, sizeof call, format, arguments);
  va_end(arguments);
  snprintf(script, sizeof script,
           "import ctypes, sys\n"
           "if r'''%s''' not in sys.path: sys.path.append(r'''%s''')\n"
           "from tests.gpu.standin import " MODULE "\n"
           "ctypes.c_int.from_address(%zu).value = " MODULE ".%s or 0\n",
           ROOT, ROOT, ADDRESS(&status), call);
  int state = PyGILState_Ensure();
  PyRun_SimpleString(script);
  PyGILState_Release(state);
  return status;
}

static inline double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}
