#include "model/relabel.h"

enum { RECENT_BITS = 14, RECENT_COUNT = 1 << RECENT_BITS };

static size_t find_or_add(osc_relabeler *r, osc_label label) {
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
  return added;
}

static bool is_same_text(osc_str a, osc_str b) {
  return a.size == b.size && (a.data == b.data || osc_str_equal(a, b));
}

static bool is_same_label(const osc_label *a, const osc_label *b) {
  return a->name.data == b->name.data && a->name.size == b->name.size && a->category.data == b->category.data &&
         a->shared_stats.data == b->shared_stats.data && a->program_id == b->program_id && a->flags == b->flags &&
         a->kind == b->kind && a->activity == b->activity && is_same_text(a->op, b->op) &&
         is_same_text(a->type, b->type) && is_same_text(a->hlo, b->hlo) && is_same_text(a->module, b->module) &&
         is_same_text(a->launch, b->launch);
}

static size_t recent_slot(const osc_label *label) {
  const uint64_t spread = 0x9e3779b97f4a7c15U;
  uint64_t hash = ((uintptr_t)label->name.data + label->flags) * spread;
  hash = (hash + (uintptr_t)label->op.data) * spread;
  hash = (hash + (uintptr_t)label->hlo.data) * spread;
  return (hash + (uintptr_t)label->launch.data) * spread >> (64 - RECENT_BITS);
}

void osc_set_label(osc_relabeler *r, size_t index, osc_label label) {
  if (!r->recent && r->track->count >= RECENT_COUNT)
    r->recent = OSC_NEW(r->scratch, uint32_t, RECENT_COUNT);
  uint32_t *guess = r->recent ? &r->recent[recent_slot(&label)] : NULL;
  bool guessed = guess && *guess < r->added.count && is_same_label(&r->added.items[*guess], &label);
  size_t added = guessed ? *guess : find_or_add(r, label);
  if (guess)
    *guess = (uint32_t)added;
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
