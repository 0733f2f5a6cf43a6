/* Layers and scopes, read from the ops' names. */
#ifndef OSC_ANALYSIS_TRACE_LAYERS_H
#define OSC_ANALYSIS_TRACE_LAYERS_H

#include "analysis/trace/op_totals.h"

typedef struct {
  const char *side;
  osc_str name;
  int64_t count;
  int64_t total; /* of a scope: with the scopes inside it */
  int64_t self;
  int64_t forward;
  int64_t backward;
  int64_t other; /* optimizer updates and the input pipeline */
  int64_t depth;
  double share;
  bool on_device;
} osc_layer_row;

typedef OSC_VEC(osc_layer_row) osc_layer_rows;

/* Names layers by the forward ops that it has been shown. Zero is empty. */
typedef struct {
  osc_names forward_layers;
} osc_layer_namer;

void osc_learn_layer(osc_arena *arena, osc_layer_namer *namer, osc_str op);

/* Empty if the op is in no layer. `backward` may be NULL. */
osc_str osc_layer_of(osc_arena *arena, const osc_layer_namer *namer, osc_str op, bool *backward);

osc_layer_rows osc_ops_by_layer(const osc_analysis *a, const osc_op_totals *totals);
osc_layer_rows osc_ops_by_scope(const osc_analysis *a, const osc_op_totals *totals);

/* True if some op is in a layer. */
bool osc_has_layers(const osc_layer_rows *layers);

#endif
