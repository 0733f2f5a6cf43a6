/* The folder that captures go to, laid out as TensorBoard expects: FOLDER/plugins/profile/RUN/HOST.xplane.pb. */
#ifndef OSC_CAPTURE_LOG_FOLDER_H
#define OSC_CAPTURE_LOG_FOLDER_H

#include "base/arena.h"

#define OSC_RUNS_FOLDER "plugins/profile"

typedef struct {
  const char *path;     /* as the user gave it, less any last slash */
  const char *absolute; /* for other processes */
  const char *run_name; /* from the time, and not yet taken */
  bool is_new;
} osc_log_folder;

/* Makes the folder, and checks that it can be written. */
osc_status osc_open_log_folder(osc_arena *arena, const char *path, osc_log_folder *folder, osc_error *error);

/* Removes the folders that were made and have stayed empty. */
void osc_close_log_folder(osc_arena *arena, const osc_log_folder *folder);

/* From the time, so that the other commands can tell the newest run, and not yet taken in the folder. */
const char *osc_free_run_name(osc_arena *arena, const char *folder);

double osc_epoch_seconds(void);

#endif
