#include "base/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

/* The wheel brings its own copies, under names that no other library in the process can have taken. */
static void *open_bundled_or_installed(const char *library) {
  char bundled[NAME_MAX + 1];
  (void)snprintf(bundled, sizeof bundled, "opscope-%s", library);
  void *handle = strchr(library, '/') ? NULL : dlopen(bundled, RTLD_LAZY | RTLD_LOCAL);
  return handle ? handle : dlopen(library, RTLD_LAZY | RTLD_LOCAL);
}

osc_status osc_load_library(const char *library, const char *const *names, void *symbols, osc_error *error) {
  void *handle = open_bundled_or_installed(library);
  if (!handle)
    return osc_fail(error, OSC_IO, "this needs the library %s; install it (%s)", library, dlerror());
  for (size_t i = 0; names[i]; i++) {
    void *symbol = dlsym(handle, names[i]);
    if (!symbol)
      return osc_fail(error, OSC_IO, "%s has no %s; build opscope again against this version", library, names[i]);
    memcpy((char *)symbols + i * sizeof symbol, &symbol, sizeof symbol);
  }
  return OSC_OK;
}
