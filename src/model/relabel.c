#include "model/relabel.h"

void osc_set_label(osc_relabeler *r, size_t index, osc_label label) {
  /* Names are long and already shared, so their address stands for them. */
  int64_t fixed[] = {(intptr_t)label.name.data,
                     (int64_t)label.name.size,
                     (intptr_t)label.category.data,
                     (intptr_t)label.shared_stats.data,
                     label.program_id,
                     label.flags << 16 | label.kind << 8 | label.activity};
  size_t added =
      OSC_GROUP(r->scratch, &r->keys, OSC_BYTES_OF(fixed), label.op, label.type, label.hlo, label.module, label.launch);
  if (added == r->added.count) {
    if (label.launch.data)
      label.launch = osc_copy(&r->trace->arena, label.launch);
    OSC_PUSH(r->scratch, &r->added, label);
  }
  if (added < r->added.count)
    r->track->label[index] = (uint32_t)(r->trace->labels.count + added);
}

typedef struct {
  osc_relabeler *tracks;
  size_t shared_count;
  size_t *shifts;
  void (*visit)(osc_relabeler *, void *);
  void *context;
} pass;

static void visit_track(void *context, size_t track, unsigned worker) {
  const pass *p = context;
  p->visit(&p->tracks[track], p->context);
}

static void renumber_track(void *context, size_t track_index, unsigned worker) {
  const pass *p = context;
  if (p->shifts[track_index] == 0 || p->tracks[track_index].added.count == 0)
    return;
  const osc_track *track = p->tracks[track_index].track;
  uint32_t *labels = track->label;
  uint32_t shared_count = (uint32_t)p->shared_count;
  uint32_t shift = (uint32_t)p->shifts[track_index];
  for (size_t i = 0, count = track->count; i < count; i++)
    labels[i] += labels[i] >= shared_count ? shift : 0;
}

void osc_relabel_tracks(osc_trace *trace, unsigned jobs, void (*visit)(osc_relabeler *, void *), void *context) {
  osc_arena scratch = {0};
  size_t count = trace->tracks.count;
  pass p = {OSC_NEW(&scratch, osc_relabeler, count), trace->labels.count, OSC_NEW(&scratch, size_t, count), visit,
            context};
  if (p.tracks && p.shifts && !trace->arena.failed) {
    for (size_t t = 0; t < count; t++)
      p.tracks[t] =
          (osc_relabeler){.trace = trace, .track = &trace->tracks.items[t], .track_index = t, .scratch = &scratch};
    osc_parallel_for(jobs, count, visit_track, &p);
    for (size_t t = 0; t < count; t++) {
      p.shifts[t] = trace->labels.count - p.shared_count;
      OSC_EACH (label, &p.tracks[t].added)
        OSC_PUSH(&trace->arena, &trace->labels, *label);
    }
    osc_parallel_for(jobs, count, renumber_track, &p);
  }
  osc_release_scratch(&scratch, &trace->arena);
}
