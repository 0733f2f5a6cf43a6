/* Findings about the capture and about memory, and what all findings share. */
#include "analysis/trace/findings.h"

#include "analysis/trace/kernel_traits.h"
#include "base/sort.h"

#define CROWDED_FROM 0.9
#define LEAST_GROWTH_BYTES 65536
#define MOST_ALLOCATORS_CHECKED 32

const char *osc_show_portion(const osc_analysis *a, const osc_pace *pace, double time) {
  return osc_printf(a->arena, "%s of %s %s (%s)", osc_show_time(time).text,
                    pace->steps.count ? "every" : "the capture's", osc_show_time(pace->recurring_time).text,
                    osc_show_share(osc_share(time, pace->recurring_time)).text);
}

void osc_add_finding(osc_report *report, const osc_pace *pace, osc_finding finding) {
  if (pace && pace->steps.count == 0)
    finding.saving = NAN;
  OSC_PUSH(&report->arena, &report->findings, finding);
}

static double rank_of(const osc_finding *finding) {
  if (strcmp(finding->id, "incomplete_capture") == 0)
    return INFINITY;
  return isnan(finding->saving) ? -1 : finding->saving;
}

static int by_rank(const void *left, const void *right) {
  const osc_finding *a = left;
  const osc_finding *b = right;
  return rank_of(a) != rank_of(b) ? OSC_ORDER(rank_of(b), rank_of(a)) : strcmp(a->id, b->id);
}

void osc_rank_findings(osc_report *report) {
  OSC_SORT(&report->findings, by_rank);
}

void osc_advise_on_capture(const osc_analysis *a, osc_report *report) {
  const osc_trace *trace = a->trace;
  bool lacks_gpu = osc_first_gpu(trace) && !osc_has_device_work(trace);
  if (!trace->damage && !lacks_gpu)
    return;
  osc_add_finding(
      report, NULL,
      (osc_finding){
          .id = "incomplete_capture",
          .text = trace->damage ? "The capture is partial, so its totals are lower bounds."
                                : "No GPU activity was recorded, so GPU time is unknown.",
          .evidence = trace->damage ? osc_printf(a->arena, "Cause: %s.", trace->damage)
                                    : "The trace lists a GPU, but holds no kernel or copy.",
          .remedy =
              trace->damage
                  ? "Copy the file again, or capture fewer steps: keras.callbacks.TensorBoard(profile_batch=(10, 20))."
                  : "If the model runs on the GPU, put CUPTI's folder on LD_LIBRARY_PATH and set the driver "
                    "option NVreg_RestrictProfilingToAdminUsers=0, then capture again.",
          .saving = NAN});
}

static void advise_on_pressure(const osc_analysis *a, const osc_allocators *allocators, osc_report *report) {
  OSC_EACH (allocator, allocators) {
    if (!(allocator->capacity_share >= CROWDED_FROM))
      continue;
    osc_add_finding(
        report, NULL,
        (osc_finding){.id = "memory_pressure",
                      .text = osc_printf(a->arena, "%.*s is nearly full, so the run is close to running out of memory.",
                                         OSC_FMT(allocator->name)),
                      .evidence = osc_printf(a->arena, "It peaks at %s of %s (%s).",
                                             osc_show_bytes((double)allocator->peak).text,
                                             osc_show_bytes((double)allocator->capacity).text,
                                             osc_show_share(allocator->capacity_share).text),
                      .remedy = osc_for_framework(
                          a->trace,
                          "Use a smaller batch, or wrap the largest layers in tf.recompute_grad(layer); `opscope "
                          "memory` lists them.",
                          "Use a smaller batch, or wrap the largest layers in jax.checkpoint(layer).",
                          "Use a smaller batch, or wrap the largest layers in torch.utils.checkpoint.checkpoint()."),
                      .saving = NAN});
    return;
  }
}

void osc_advise_on_memory(const osc_analysis *a, const osc_allocators *allocators, const osc_steps *steps,
                          osc_report *report) {
  advise_on_pressure(a, allocators, report);
  for (size_t i = 0; i < OSC_MIN(allocators->count, MOST_ALLOCATORS_CHECKED); i++) {
    const osc_allocator *allocator = &allocators->items[i];
    osc_step_memories by_step = osc_memory_by_step(a, allocator, steps);
    int64_t growth = osc_steady_growth(a, &by_step);
    osc_free(a->arena, by_step.items);
    if (growth < LEAST_GROWTH_BYTES)
      continue;
    osc_add_finding(
        report, NULL,
        (osc_finding){
            .id = "memory_growth",
            .text = "Memory grows with every step, as it does when something leaks.",
            .evidence = osc_printf(a->arena, "%.*s ends each step %s fuller.", OSC_FMT(allocator->name),
                                   osc_show_bytes((double)growth).text),
            .remedy =
                "Look for tensors that outlive their step, such as losses added to a list; keep float(loss) instead.",
            .saving = NAN});
    return;
  }
}
