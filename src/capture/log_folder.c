#include "capture/log_folder.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/output.h"

double osc_epoch_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

const char *osc_free_run_name(osc_arena *arena, const char *folder) {
  char stamp[32] = "run";
  time_t now = time(NULL);
  struct tm local;
  if (localtime_r(&now, &local))
    (void)strftime(stamp, sizeof stamp, "%Y_%m_%d_%H_%M_%S", &local);
  const char *name = osc_printf(arena, "%s", stamp);
  for (int i = 2; access(osc_printf(arena, "%s/%s", folder, name), F_OK) == 0; i++)
    name = osc_printf(arena, "%s_%d", stamp, i);
  return name;
}

osc_status osc_open_log_folder(osc_arena *arena, const char *path, osc_log_folder *folder, osc_error *error) {
  osc_str given = osc_cstr(path);
  if (osc_str_has(given, "://"))
    return osc_fail(error, OSC_USAGE, "-o takes a folder on this machine, not the URL %s", path);
  while (given.size > 1 && osc_str_ends(given, "/"))
    given.size--;
  *folder = (osc_log_folder){osc_copy(arena, given).data, .is_new = access(path, F_OK) != 0};
  if (folder->is_new)
    OSC_TRY(osc_make_folder(folder->path, error));
  char absolute[PATH_MAX];
  if (access(osc_printf(arena, "%s/.", path), W_OK) != 0 || !realpath(path, absolute))
    return osc_fail(error, OSC_IO, "%s: cannot save profiles in it: %s; choose another folder with -o", path,
                    strerror(errno));
  folder->absolute = osc_printf(arena, "%s", absolute);
  folder->run_name = osc_free_run_name(arena, osc_printf(arena, "%s/" OSC_RUNS_FOLDER, absolute));
  return arena->failed ? osc_no_memory(error) : OSC_OK;
}

void osc_close_log_folder(osc_arena *arena, const osc_log_folder *folder) {
  if (!folder->is_new)
    return;
  rmdir(osc_printf(arena, "%s/" OSC_RUNS_FOLDER, folder->absolute));
  rmdir(osc_printf(arena, "%s/plugins", folder->absolute));
  rmdir(folder->absolute);
}
