/* Findings about accelerators. */
#include "analysis/trace/findings.h"
#include "analysis/trace/kernel_traits.h"

#define LAUNCH_FROM 0.15
#define TRANSFER_FROM 0.1
#define COMMUNICATION_FROM 0.1
#define STRAGGLER_FROM 0.1
#define LOW_USE_BELOW 0.5
#define KERNEL_GROUP_FROM 0.1

static bool has_finding(const osc_report *report, const char *id) {
  OSC_EACH (finding, &report->findings)
    if (strcmp(finding->id, id) == 0)
      return true;
  return false;
}

/* For a finding that is just one part of the breakdown being large. */
static void advise_on_part(const osc_analysis *a, const osc_pace *pace, osc_part part, double from, osc_finding finding,
                           osc_report *report) {
  if (osc_recurring_share(pace, part) < from)
    return;
  finding.evidence = osc_printf(a->arena, "%s takes %s, with no computing to hide it.", finding.evidence,
                                osc_show_portion(a, pace, pace->recurring[part]));
  finding.saving = pace->recurring[part];
  osc_add_finding(report, pace, finding);
}

static void advise_on_straggler(const osc_analysis *a, const osc_pace *pace, const osc_device_uses *uses,
                                osc_report *report) {
  const osc_device_use *slowest = NULL;
  double compute = 0;
  double working = 0;
  bool communicate = false;
  OSC_EACH (device, &uses->devices) {
    slowest = !slowest || device->compute > slowest->compute ? device : slowest;
    compute += device->compute;
    working += device->compute > 0;
    communicate |= device->communication > 0;
  }
  if (working < 2 || !communicate)
    return;
  double windows = (double)uses->windows.count;
  double saving = (slowest->compute - compute / working) / windows;
  if (saving < STRAGGLER_FROM * pace->recurring_time)
    return;
  osc_add_finding(
      report, pace,
      (osc_finding){
          .id = "straggler",
          .text = osc_printf(a->arena, "The other devices wait for %.*s.", OSC_FMT(slowest->name)),
          .evidence = osc_printf(a->arena, "It computes for %s in %s, and they for %s on average.",
                                 osc_show_time(slowest->compute / windows).text, osc_pace_unit(pace),
                                 osc_show_time((compute - slowest->compute) / (working - 1) / windows).text),
          .remedy =
              "Give every replica equal work: dataset.batch(n, drop_remainder=True), or bucket_by_sequence_length(). "
              "If the work is equal, check that device's clock and temperature.",
          .saving = saving});
}

/* tfprof's utilisation check, for when no more exact finding has said why. */
static void advise_on_low_use(const osc_analysis *a, const osc_pace *pace, const osc_device_uses *uses,
                              osc_report *report) {
  double busy = osc_device_busy_share(uses);
  bool explained = false;
  OSC_EACH (finding, &report->findings)
    explained |= finding->saving >= 0.2 * pace->recurring_time;
  if (!(busy < LOW_USE_BELOW) || explained)
    return;
  double idle_time[OSC_PART_COUNT];
  memcpy(idle_time, pace->recurring, sizeof idle_time);
  idle_time[OSC_PART_DEVICE_COMPUTE] = 0;
  osc_add_finding(
      report, pace,
      (osc_finding){
          .id = "low_device_use",
          .text = "The device is idle most of the time.",
          .evidence = osc_printf(a->arena, "It is busy for %s of the time; the largest other part is %s.",
                                 osc_show_share(busy).text, osc_parts[osc_largest_part(idle_time)].meaning),
          .remedy =
              "Give it more work a call, with a larger batch. `opscope concurrency` splits the idle time by cause.",
          .saving = NAN});
}

void osc_advise_on_devices(const osc_analysis *a, const osc_pace *pace, const osc_device_uses *uses,
                           osc_report *report) {
  const osc_trace *trace = a->trace;
  advise_on_part(a, pace, OSC_PART_COMMUNICATION, COMMUNICATION_FROM,
                 (osc_finding){.id = "communication",
                               .text = "The step waits for communication between replicas.",
                               .evidence = "Communication",
                               .remedy = osc_for_framework(
                                   trace,
                                   "Overlap it with the backward pass: tf.distribute.experimental.CommunicationOptions("
                                   "bytes_per_pack=50_000_000). A larger batch on each replica also helps.",
                                   "Shard so that less is exchanged, or use a larger batch on each device.",
                                   "Overlap it with the backward pass (DistributedDataParallel's bucket_cap_mb), or "
                                   "use a larger batch on each rank.")},
                 report);
  if (uses->devices.count == 0)
    return;
  if (!has_finding(report, "eager"))
    advise_on_part(
        a, pace, OSC_PART_LAUNCH, LAUNCH_FROM,
        (osc_finding){
            .id = "launch_bound",
            .text = "The device finishes kernels faster than the host can launch them.",
            .evidence = "Launching",
            .remedy = osc_for_framework(
                trace,
                "Fuse the kernels with XLA: @tf.function(jit_compile=True), or "
                "model.compile(jit_compile=True). A larger batch also helps.",
                "Put more of the step under one jax.jit, or use a larger batch.",
                "Fuse the kernels with torch.compile(model, mode=\"reduce-overhead\"), or use a larger batch.")},
        report);
  advise_on_part(
      a, pace, OSC_PART_TRANSFER, TRANSFER_FROM,
      (osc_finding){.id = "transfer",
                    .text = "The step waits for data to be copied to or from the device.",
                    .evidence = "Copying",
                    .remedy = osc_for_framework(
                        trace,
                        "Copy ahead with dataset.apply(tf.data.experimental.prefetch_to_device('/gpu:0')), "
                        "send images as uint8, and avoid .numpy() inside the loop.",
                        "Keep arrays in the device's memory, and jax.device_put() the next batch before it is needed.",
                        "Use DataLoader(pin_memory=True) and tensor.to(device, non_blocking=True), and avoid .item() "
                        "inside the loop.")},
      report);
  advise_on_straggler(a, pace, uses, report);
  advise_on_low_use(a, pace, uses, report);
}

/* The time in a step of the kernels that pass the test. */
static double kernel_time(const osc_analysis *a, const osc_pace *pace, const osc_op_totals *totals,
                          bool (*test)(const osc_label *)) {
  double passing = 0;
  double all = 0;
  for (size_t i = 0; i < a->trace->labels.count; i++) {
    const osc_label *label = &a->trace->labels.items[i];
    if (label->kind != OSC_KERNEL || label->activity != OSC_DEVICE_COMPUTE || totals->by_label[i].count == 0)
      continue;
    all += (double)totals->by_label[i].self;
    passing += test(label) ? (double)totals->by_label[i].self : 0;
  }
  return osc_share(passing, all) * pace->recurring[OSC_PART_DEVICE_COMPUTE];
}

void osc_advise_on_kernels(const osc_analysis *a, const osc_pace *pace, const osc_op_totals *totals,
                           osc_report *report) {
  const osc_device *gpu = osc_first_gpu(a->trace);
  if (!gpu)
    return;
  double least = KERNEL_GROUP_FROM * pace->recurring_time;
  double in_32_bits = kernel_time(a, pace, totals, osc_is_32_bit_contraction);
  if (gpu->capability_major >= 7 && in_32_bits > least)
    osc_add_finding(
        report, pace,
        (osc_finding){
            .id = "low_precision_unused",
            .text = "Matrix multiplications and convolutions run in 32 bits on a GPU with 16-bit tensor cores.",
            .evidence = osc_printf(a->arena, "They take about %s.", osc_show_portion(a, pace, in_32_bits)),
            .remedy = osc_for_framework(
                a->trace, "Before building the model: keras.mixed_precision.set_global_policy('mixed_float16').",
                "Compute in jnp.bfloat16.", "Run the forward pass under `with torch.autocast('cuda'):`."),
            .saving = in_32_bits / 2});
  double normalising = kernel_time(a, pace, totals, osc_is_batch_norm_piece);
  if (normalising > least)
    osc_add_finding(
        report, pace,
        (osc_finding){.id = "unfused_batch_norm",
                      .text = "Batch normalisation runs as many small kernels instead of one fused kernel.",
                      .evidence = osc_printf(a->arena, "They take about %s.", osc_show_portion(a, pace, normalising)),
                      .remedy = "Let XLA fuse them with model.compile(jit_compile=True), or in Keras 2 use "
                                "BatchNormalization(fused=True).",
                      .saving = normalising / 2});
  double converting = kernel_time(a, pace, totals, osc_is_layout_change);
  if (converting > least)
    osc_add_finding(
        report, pace,
        (osc_finding){.id = "data_layout",
                      .text = "Tensors are converted between NHWC and NCHW around the convolutions.",
                      .evidence =
                          osc_printf(a->arena, "The conversions take about %s.", osc_show_portion(a, pace, converting)),
                      .remedy = osc_for_framework(
                          a->trace,
                          "Use the layout that the kernels want: channels last with mixed precision, or in 32 bits "
                          "keras.backend.set_image_data_format('channels_first').",
                          "Keep images in NHWC throughout.", "Use model.to(memory_format=torch.channels_last)."),
                      .saving = converting});
}
