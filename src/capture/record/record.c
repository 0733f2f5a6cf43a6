#include "capture/record/record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "capture/record/accounts.h"
#include "capture/record/hook_files.h"

/* settings.py reads these. */
static osc_str settings_of(osc_arena *arena, const osc_record_plan *plan, const osc_log_folder *folder) {
  const char *items[] = {
      osc_printf(arena, "folder=%s", folder->absolute),
      osc_printf(arena, "run=%s", folder->run_name),
      osc_printf(arena, "skip=%" PRId64, plan->skip),
      osc_printf(arena, "steps=%" PRId64, plan->steps),
      osc_printf(arena, "start_time=%f", plan->delay > 0 ? osc_epoch_seconds() + plan->delay : 0),
      osc_printf(arena, "duration=%.9f", plan->duration),
      osc_printf(arena, "file_size=%.0f", plan->file_size),
  };
  osc_bytes settings = {0};
  for (size_t i = 0; i < OSC_COUNT(items); i++)
    osc_append(arena, &settings, (osc_str){items[i], strlen(items[i]) + 1});
  return osc_bytes_str(&settings);
}

/* An empty entry would add the current directory. */
static const char *python_path_with(osc_arena *arena, const char *hook_folder) {
  const char *own = getenv("PYTHONPATH");
  return own && *own ? osc_printf(arena, "PYTHONPATH=%s:%s", hook_folder, own)
                     : osc_printf(arena, "PYTHONPATH=%s", hook_folder);
}

static bool has_sign(osc_arena *arena, const char *hook_folder, const char *sign) {
  return access(osc_printf(arena, "%s/%s", hook_folder, sign), F_OK) == 0;
}

static const char *explain_no_profile(osc_arena *arena, const char *hook_folder, osc_child_end end) {
  if (!has_sign(arena, hook_folder, "started"))
    return "no Python loaded the hook. It takes Python 3.7 or later, without -I, -E or -S, and a launcher that adds to "
           "PYTHONPATH instead of replacing it";
  if (!has_sign(arena, hook_folder, "imported"))
    return "the program imported neither TensorFlow nor JAX";
  if (has_sign(arena, hook_folder, "failed"))
    return "profiling failed, as the warning above says";
  if (end.signal)
    return osc_printf(arena, "the program ended by a signal (%s) before any was saved", strsignal(end.signal));
  return "the program ran no ops";
}

/* A process that was killed leaves the folder that its profiler was to write to. */
static void remove_unfinished(osc_arena *arena, const osc_log_folder *folder, const char *hook_folder) {
  osc_remove_tree(
      osc_printf(arena, "%s/.%.*s", folder->absolute, OSC_FMT(osc_str_after_last(osc_cstr(hook_folder), "/"))));
}

osc_status osc_record(osc_arena *arena, const osc_record_plan *plan, const osc_log_folder *folder,
                      osc_recording *recording, osc_error *error) {
  *recording = (osc_recording){0};
  const char *hook_folder = NULL;
  OSC_TRY(osc_unpack_hook(arena, settings_of(arena, plan, folder), &hook_folder, error));
  /* TensorFlow's usual allocator for the CPU reports nothing to the profiler. */
  const char *variables[] = {python_path_with(arena, hook_folder),
                             plan->tracks_memory ? "TF_CPU_ALLOCATOR_USE_BFC=true" : NULL, NULL};
  osc_status status = osc_run_child(arena, &(osc_child){plan->program, variables}, &recording->end, error);
  osc_settle_accounts(arena, hook_folder, folder, recording);
  if (recording->runs.count == 0)
    recording->story = explain_no_profile(arena, hook_folder, recording->end);
  remove_unfinished(arena, folder, hook_folder);
  osc_remove_tree(hook_folder);
  return status;
}
