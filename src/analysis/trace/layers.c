#include "analysis/trace/layers.h"

#include "base/sort.h"

enum { MAX_SCOPE_DEPTH = 64 };

static const char no_layer[] = "(no layer)";
static const char input_pipeline[] = "(input pipeline)";

/* Scopes that calls, loops and replicas add around a layer. */
static const char *const wrappers[] = {"StatefulPartitionedCall",
                                       "PartitionedCall",
                                       "replica",
                                       "while",
                                       "body",
                                       "cond",
                                       "then",
                                       "else",
                                       "tower",
                                       "pjit",
                                       "checkpoint",
                                       "rematted_computation",
                                       "ConstantFolding",
                                       NULL};

/* Scopes that TensorFlow's own functions open inside a layer. */
static const char *const inner_scopes[] = {"batchnorm",
                                           "moments",
                                           "Tensordot",
                                           "convolution",
                                           "depthwise",
                                           "separable_conv2d",
                                           "conv2d_transpose_op",
                                           "einsum",
                                           "stateless_dropout",
                                           "random_uniform",
                                           "stateless_random_uniform",
                                           "AssignMovingAvg",
                                           "embedding_lookup",
                                           "Gelu",
                                           "strided_slice",
                                           "Reshape",
                                           "Cast",
                                           "Conv1D",
                                           "Conv2D",
                                           "Conv3D",
                                           "BiasAdd",
                                           "MatMul",
                                           "MaxPool",
                                           "Mean",
                                           "Sum",
                                           "FusedBatchNormV3",
                                           "SparseSoftmaxCrossEntropyWithLogits",
                                           "weighted_loss",
                                           "ArithmeticOptimizer",
                                           "kernel",
                                           "bias",
                                           NULL};

static const char *const optimizers[] = {
    "Adam",    "AdamW",   "adam",    "adamw",    "SGD",      "sgd",      "RMSprop",         "rmsprop",
    "RMSProp", "Adagrad", "adagrad", "Adadelta", "adadelta", "Adamax",   "adamax",          "Nadam",
    "nadam",   "Ftrl",    "ftrl",    "Lion",     "lion",     "Momentum", "GradientDescent", "AdamWeightDecay",
    NULL};

typedef struct {
  osc_str parts[MAX_SCOPE_DEPTH];
  size_t count;
  bool backward;
} scope_path;

static bool is_wrapper(osc_str part, osc_str rest) {
  int64_t number;
  bool numbered_call = osc_str_starts(part, "_") && osc_str_to_int(osc_str_from(part, 1), &number);
  osc_str plain = osc_str_without_number(part);
  /* A layer may well be called "body". The scope of a loop's body is followed by its number. */
  if (osc_str_is(plain, "body"))
    return osc_str_starts(rest, "_");
  return part.size == 0 || numbered_call || osc_str_is_any(plain, wrappers) ||
         osc_str_starts_any(part, OSC_LIST("jit(", "pjit(", "pmap("));
}

/* The op's scopes, without wrappers, gradient scopes and the op's own name. JAX writes "transpose(jvp(layer))". */
static scope_path scopes_of(osc_str op) {
  scope_path path = {.count = 0};
  for (osc_str rest = op; path.count < MAX_SCOPE_DEPTH;) {
    osc_str part = osc_str_split(&rest, "/");
    if (!rest.data)
      break;
    if (osc_str_is_any(osc_str_without_number(part), OSC_LIST("gradient_tape", "gradients"))) {
      /* TensorFlow 1 repeats the forward op's whole name after this scope. */
      path = (scope_path){.backward = true};
      continue;
    }
    path.backward |= osc_str_starts(part, "transpose(");
    if (osc_str_ends(part, ")") && !osc_str_has(part, "jit("))
      part = osc_str_before(osc_str_after_last(part, "("), ")");
    if (path.backward && osc_str_ends(part, "_grad"))
      break;
    if (!is_wrapper(part, rest) && !osc_str_has(part, "jit("))
      path.parts[path.count++] = part;
  }
  return path;
}

static size_t optimizer_scope(const scope_path *path) {
  for (size_t i = 0; i < path->count; i++)
    if (osc_str_is_any(osc_str_without_number(path->parts[i]), optimizers))
      return i;
  return OSC_NONE;
}

static void drop_inner_scopes(scope_path *path, osc_str op) {
  size_t optimizer = optimizer_scope(path);
  if (optimizer != OSC_NONE) {
    path->count = optimizer + 1;
    return;
  }
  /* A variable's read is named after the op that uses it. */
  if (path->count > 1 &&
      osc_str_is_any(osc_str_without_number(osc_str_after_last(op, "/")), OSC_LIST("ReadVariableOp", "read")))
    path->count--;
  for (size_t i = 1; i < path->count; i++) {
    osc_str plain = osc_str_without_number(path->parts[i]);
    bool repeats_layer = osc_str_is(path->parts[i], "dropout") && osc_str_starts(path->parts[i - 1], "dropout");
    if (repeats_layer || osc_str_is_any(plain, inner_scopes))
      path->count = i;
  }
}

static osc_str joined(osc_arena *arena, const scope_path *path) {
  size_t size = 0;
  for (size_t i = 0; i < path->count; i++)
    size += path->parts[i].size + 1;
  char *text = osc_alloc(arena, size, 1);
  if (!text || size == 0)
    return osc_cstr("");
  char *at = text;
  for (size_t i = 0; i < path->count; i++) {
    memcpy(at, path->parts[i].data, path->parts[i].size);
    at += path->parts[i].size;
    *at++ = '/';
  }
  return (osc_str){text, size - 1};
}

void osc_learn_layer(osc_arena *arena, osc_layer_namer *namer, osc_str op) {
  scope_path path = scopes_of(op);
  drop_inner_scopes(&path, op);
  if (!path.backward && path.count)
    osc_names_add(arena, &namer->forward_layers, joined(arena, &path));
}

osc_str osc_layer_of(osc_arena *arena, const osc_layer_namer *namer, osc_str op, bool *backward) {
  scope_path path = scopes_of(op);
  drop_inner_scopes(&path, op);
  osc_str layer = joined(arena, &path);
  if (backward)
    *backward = path.backward;
  /* A gradient's name may go on to the forward op's, so one scope fewer may be the layer. */
  osc_str parent = osc_str_head(layer, osc_str_find_last(layer, "/"));
  bool names_forward_op = path.backward && path.count > 1 && osc_is_upper(path.parts[path.count - 1].data[0]) &&
                          osc_names_find(&namer->forward_layers, layer) == OSC_NONE &&
                          osc_names_find(&namer->forward_layers, parent) != OSC_NONE;
  return names_forward_op ? parent : layer;
}

typedef struct {
  const osc_analysis *a;
  osc_names keys;
  osc_layer_rows rows;
} grouping;

static bool is_input_op(const osc_op_row *op) {
  return op->background || osc_str_starts(op->name, "IteratorGetNext");
}

static bool is_update(const osc_op_row *op) {
  scope_path path = scopes_of(op->name);
  return osc_str_starts_any(op->type, OSC_LIST("ResourceApply", "ResourceSparseApply", "Apply")) ||
         optimizer_scope(&path) != OSC_NONE;
}

static void add_op(grouping *g, osc_str name, int64_t depth, const osc_op_row *op, bool backward, bool is_own) {
  size_t index = OSC_GROUP(g->a->arena, &g->keys, OSC_BYTES_OF(op->on_device), name);
  if (index == g->rows.count)
    OSC_PUSH(g->a->arena, &g->rows,
             (osc_layer_row){.side = op->side, .name = name, .depth = depth, .on_device = op->on_device});
  if (index >= g->rows.count)
    return;
  osc_layer_row *row = &g->rows.items[index];
  row->count += op->count;
  osc_add_time(&row->total, op->self);
  osc_add_time(&row->self, is_own ? op->self : 0);
  if (backward || op->backward)
    osc_add_time(&row->backward, op->self);
  else
    osc_add_time(is_input_op(op) || is_update(op) ? &row->other : &row->forward, op->self);
}

static int by_side_and_total(const void *left, const void *right) {
  const osc_layer_row *a = left;
  const osc_layer_row *b = right;
  if (a->on_device != b->on_device)
    return OSC_ORDER(b->on_device, a->on_device);
  return a->total != b->total ? OSC_ORDER(b->total, a->total) : osc_str_compare(a->name, b->name);
}

static osc_layer_rows ranked(grouping *g, const osc_op_totals *totals) {
  OSC_EACH (row, &g->rows)
    row->share = osc_share((double)row->total, totals->self[row->on_device]);
  OSC_SORT(&g->rows, by_side_and_total);
  return g->rows;
}

osc_layer_rows osc_ops_by_layer(const osc_analysis *a, const osc_op_totals *totals) {
  osc_layer_namer namer = {0};
  OSC_EACH (op, &totals->ops)
    osc_learn_layer(a->arena, &namer, op->name);
  grouping g = {.a = a};
  OSC_EACH (op, &totals->ops) {
    bool backward = false;
    osc_str layer = is_input_op(op) ? osc_cstr(input_pipeline) : osc_layer_of(a->arena, &namer, op->name, &backward);
    add_op(&g, layer.size ? layer : osc_cstr(no_layer), 0, op, backward, true);
  }
  return ranked(&g, totals);
}

osc_layer_rows osc_ops_by_scope(const osc_analysis *a, const osc_op_totals *totals) {
  grouping g = {.a = a};
  OSC_EACH (op, &totals->ops) {
    scope_path path = scopes_of(op->name);
    if (is_input_op(op) || path.count == 0) {
      add_op(&g, osc_cstr(is_input_op(op) ? input_pipeline : "(no scope)"), 1, op, path.backward, true);
      continue;
    }
    osc_str whole = joined(a->arena, &path);
    for (size_t depth = 1, size = 0; depth <= path.count; depth++, size++) {
      size += path.parts[depth - 1].size;
      add_op(&g, osc_str_head(whole, size), (int64_t)depth, op, path.backward, depth == path.count);
    }
  }
  return ranked(&g, totals);
}

bool osc_has_layers(const osc_layer_rows *layers) {
  OSC_EACH (layer, layers)
    if (!osc_str_is_any(layer->name, OSC_LIST(no_layer, input_pipeline, "(no scope)")))
      return true;
  return false;
}
