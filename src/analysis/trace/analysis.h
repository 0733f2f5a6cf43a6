/* The reports on a trace. Each is a pure function from the trace and the query to tables and findings. */
#ifndef OSC_ANALYSIS_TRACE_ANALYSIS_H
#define OSC_ANALYSIS_TRACE_ANALYSIS_H

#include "model/export.h"
#include "model/report.h"

/* Results live in the arena. When it runs out they are left short, never unsafe, and the caller discards them. */
typedef struct {
  osc_arena *arena;
  const osc_trace *trace;
  const osc_query *query;
  const osc_texts *other_runs;
  const osc_texts *other_hosts;
} osc_analysis;

typedef osc_status osc_trace_report(const osc_analysis *a, osc_report *report, osc_error *error);

osc_trace_report osc_report_info;
osc_trace_report osc_report_overview;
osc_trace_report osc_report_steps;
osc_trace_report osc_report_ops;
osc_trace_report osc_report_kernels;
osc_trace_report osc_report_input;
osc_trace_report osc_report_memory;
osc_trace_report osc_report_concurrency;
osc_trace_report osc_report_events;

osc_status osc_plan_trace_export(const osc_analysis *a, osc_trace_export *export, osc_error *error);
osc_status osc_plan_stack_export(const osc_analysis *a, osc_stack_export *export, osc_error *error);

/* True if any accelerator recorded work. */
bool osc_has_device_work(const osc_trace *trace);

/* "8 GPUs (NVIDIA A100, 42.30 GB)", or "CPU". */
const char *osc_describe_hardware(const osc_analysis *a);

/* Picks the advice for the trace's framework. */
const char *osc_for_framework(const osc_trace *trace, const char *tensorflow, const char *jax, const char *pytorch);

#endif
