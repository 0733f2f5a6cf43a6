/* An error says what went wrong and where; each caller adds only what it knows. */
#ifndef OSC_BASE_ERROR_H
#define OSC_BASE_ERROR_H

#include "opscope/opscope.h"

#define OSC_PRINTF(format_index) __attribute__((format(printf, format_index, format_index + 1)))

#define OSC_TRY(call)           \
  do {                          \
    osc_status tried_ = (call); \
    if (tried_ != OSC_OK)       \
      return tried_;            \
  } while (0)

OSC_PRINTF(3) void osc_set_error(osc_error *error, osc_status code, const char *format, ...);

/* A macro, so that static analysis sees which status comes back. */
#define osc_fail(error, code, ...) (osc_set_error(error, code, __VA_ARGS__), (osc_status)(code))
#define osc_no_memory(error) osc_fail(error, OSC_NO_MEMORY, "out of memory")

/* Puts "context: " before the text. */
void osc_add_context(osc_error *error, const char *context);

#endif
