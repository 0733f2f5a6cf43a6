/* The one table of reports. Dispatch and help both come from it. */
#ifndef OSC_API_COMMANDS_H
#define OSC_API_COMMANDS_H

#include "analysis/trace/analysis.h"

typedef struct {
  osc_command_info info;
  osc_trace_report *run;
} osc_command;

/* NULL names the natural report. Fails if the command is unknown or does not take one of the options. */
osc_status osc_find_command(const char *name, const osc_options *options, const osc_command **command,
                            osc_error *error);

osc_trace_report osc_report_export;

#endif
