/* Reads one input as whatever the tables of kinds and formats take it for, and writes every report of it. */
#ifndef OSC_TESTS_FUZZ_EXERCISE_H
#define OSC_TESTS_FUZZ_EXERCISE_H

#include "base/error.h"
#include "base/str.h"

/* Watches each call: the opening of a source, or the making and writing of a report. */
typedef struct {
  void (*begin)(void);
  bool (*wants_it_again)(osc_status status, const osc_error *error);
} watcher;

/* `input` is a file or a pack. Its files are laid out in a temporary folder, and nothing outside that is touched.
 * `calls` may be NULL. */
void exercise(osc_str input, const watcher *calls);

/* For a watcher: empties the files in place. They are put back before the next call. */
void shorten_files(void);

#endif
