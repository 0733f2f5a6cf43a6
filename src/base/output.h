/* Output files that appear whole or not at all, and never in place of an input. */
#ifndef OSC_BASE_OUTPUT_H
#define OSC_BASE_OUTPUT_H

#include "base/file.h"

/* Write errors stay on the stream, which is checked afterwards. */
typedef osc_status osc_content_writer(void *context, FILE *out, osc_error *error);

/* Has `write` fill a temporary file beside `path`, and renames that. A device or pipe is written directly. */
osc_status osc_write_output(const char *path, osc_file *const *inputs, size_t input_count, osc_content_writer *write,
                            void *context, osc_error *error);

osc_status osc_write_bytes(const char *path, osc_str bytes, osc_error *error);

/* Makes the folder and any above it that are missing. */
osc_status osc_make_folder(const char *folder, osc_error *error);

#endif
