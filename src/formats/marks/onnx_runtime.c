/* Marks the events of ONNX Runtime's profiler. */
#include "formats/marks/marks.h"

static void mark_track(osc_relabeler *r, void *context) {
  for (size_t i = 0; i < r->track->count; i++) {
    osc_label label = *osc_current_label(r, i);
    bool is_node = osc_str_is(label.category, "Node") && osc_str_ends(label.name, "_kernel_time");
    if (!is_node && !osc_str_is(label.category, "Kernel"))
      continue;
    osc_facts facts;
    osc_read_facts(osc_current_stats(r, i), &facts);
    label.type = osc_fact_text(&facts, OSC_STAT_OP_TYPE);
    if (is_node) {
      label.kind = OSC_OP;
      label.activity = OSC_HOST_COMPUTE;
      label.op = osc_str_head(label.name, label.name.size - strlen("_kernel_time"));
    } else {
      osc_mark_device_work(&label, osc_is_copy_name(label.name));
      label.op = label.type;
    }
    osc_set_label(r, i, label);
  }
}

void osc_mark_onnx_runtime(osc_trace *trace, unsigned jobs) {
  trace->framework = OSC_ONNX_RUNTIME;
  OSC_EACH (label, &trace->labels) {
    label->kind = OSC_RUNTIME;
    label->activity = OSC_FRAMEWORK;
    if (osc_str_is(label->name, "model_run")) {
      label->kind = OSC_STEP;
      label->op = label->name;
    }
  }
  osc_relabel_tracks(trace, jobs, mark_track, NULL);
}
