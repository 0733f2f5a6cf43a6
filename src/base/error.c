#include "base/error.h"

#include <stdarg.h>

#include "base/str.h"

void osc_set_error(osc_error *error, osc_status code, const char *format, ...) {
  va_list args;
  va_start(args, format);
  (void)vsnprintf(error->text, sizeof error->text, format, args);
  va_end(args);
  osc_make_printable(error->text);
  error->code = code;
}

void osc_add_context(osc_error *error, const char *context) {
  osc_error inner = *error;
  osc_set_error(error, inner.code, "%s: %s", context, inner.text);
}
