#include "api/commands.h"

#include "api/options.h"

#define OPTION(name) (&osc_option_infos[OSC_OPTION_##name])
#define OPTIONS(...) ((const osc_option_info *const[]){__VA_ARGS__, NULL})

/* The first is the natural report for a profile. */
static const osc_command commands[] = {
    {{"overview", "How long a step takes, what it is spent on, and what to change", OPTIONS(OPTION(STEPS))},
     osc_report_overview},
    {{"steps", "Every step, with its breakdown", OPTIONS(OPTION(STEPS))}, osc_report_steps},
    {{"ops", "Time by op, type, layer or scope", OPTIONS(OPTION(BY), OPTION(STEPS))}, osc_report_ops},
    {{"kernels", "GPU kernels, with their ops and launch settings", OPTIONS(OPTION(STEPS))}, osc_report_kernels},
    {{"input", "The wait for input, and the tf.data stage to fix", OPTIONS(OPTION(STEPS))}, osc_report_input},
    {{"memory", "Peak memory by allocator and step, and the tensors alive at the peak", OPTIONS(OPTION(ALLOCATOR))},
     osc_report_memory},
    {{"concurrency", "The critical path, branches that waited, and device idle time", OPTIONS(OPTION(STEPS))},
     osc_report_concurrency},
    {{"events", "Every event, in time order", OPTIONS(OPTION(NAME), OPTION(STEPS), OPTION(TIME), OPTION(MIN_DURATION))},
     osc_report_events},
    {{"export", "The trace for Perfetto or chrome://tracing, or its op totals for pprof",
      OPTIONS(OPTION(FORMAT), OPTION(STEPS), OPTION(TIME), OPTION(MIN_DURATION))},
     osc_report_export},
    {{"info", "What a file is and holds", OPTIONS(NULL)}, osc_report_info},
};

const osc_command_info *osc_command_at(size_t index) {
  return index < OSC_COUNT(commands) ? &commands[index].info : NULL;
}

const osc_option_info *osc_common_option_at(size_t index) {
  return index < OSC_COMMON_OPTION_COUNT ? &osc_option_infos[index] : NULL;
}

static bool takes(const osc_command *command, const osc_option_info *option) {
  for (const osc_option_info *const *own = command->info.options; *own; own++)
    if (*own == option)
      return true;
  return false;
}

osc_status osc_find_command(const char *name, const osc_options *options, const osc_command **command,
                            osc_error *error) {
  *command = name ? NULL : commands;
  for (size_t i = 0; name && i < OSC_COUNT(commands); i++)
    if (strcmp(name, commands[i].info.name) == 0)
      *command = &commands[i];
  if (!*command)
    return osc_fail(error, OSC_USAGE, "there is no command '%s'", name);
  for (int id = OSC_COMMON_OPTION_COUNT; options && id < OSC_OPTION_COUNT; id++)
    if (options->given[id] && !takes(*command, &osc_option_infos[id]))
      return osc_fail(error, OSC_USAGE, "%s does not take --%s", (*command)->info.name, osc_option_infos[id].name);
  return OSC_OK;
}

osc_status osc_options_check(const osc_options *options, const char *command, osc_error *error) {
  const osc_command *ignored;
  return osc_find_command(command, options, &ignored, error);
}
