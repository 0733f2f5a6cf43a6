/* What a runtime is asked to run: a model, its inputs with their values, and the outputs to fetch. */
#ifndef OSC_CAPTURE_BENCH_JOB_H
#define OSC_CAPTURE_BENCH_JOB_H

#include "capture/bench/bench.h"
#include "model/graph.h"
#include "model/input.h"
#include "model/tensor_set.h"

typedef struct {
  const char *name;   /* for people: its key in the signature, if it has one */
  const char *tensor; /* for the runtime: "node:0" or an ONNX tensor's name */
  osc_tensor_values values;
  const char *origin; /* of an input's values */
} osc_job_tensor;

typedef OSC_VEC(osc_job_tensor) osc_job_tensors;

typedef struct {
  const osc_graph *graph;
  osc_model_query query; /* chooses this very run in the other reports */
  osc_job_tensors inputs;
  osc_job_tensors outputs; /* without values */
  osc_texts init_ops;
  int64_t batch; /* or OSC_UNKNOWN */
  double flops;  /* NaN if unknown */
  bool flops_are_partial;
  bool has_made_up_values;
  osc_texts warnings;
} osc_job;

/* Values for the input of that name. */
typedef struct {
  osc_str name;
  enum { OSC_FROM_ARRAY, OSC_FROM_BYTES, OSC_FROM_TEXT } kind;
  osc_tensor_values
      array;    /* for bytes, a file's records or all of it, whose number says nothing of the input's shape */
  osc_str text; /* what the user typed */
  const char *origin;
} osc_given_value;

typedef OSC_VEC(osc_given_value) osc_given_values;

typedef struct {
  const osc_graph *graph;
  osc_model_query query;
  osc_given_values given;
  const osc_bench_settings *settings;
} osc_job_request;

/* ---- job.c ---- */

osc_status osc_plan_job(osc_arena *arena, const osc_job_request *request, osc_job *job, osc_error *error);

/* The inputs as the model declares them, with no values. */
osc_status osc_declared_inputs(osc_arena *arena, const osc_job_request *request, osc_job_tensors *inputs,
                               osc_error *error);

/* "x [1,28,28], y []". */
const char *osc_show_inputs(osc_arena *arena, const osc_job *job);

osc_dims osc_keep_dims(osc_arena *arena, osc_dims dims);

/* True if the tensor goes by that name, with or without ":0". */
bool osc_tensor_is_named(const osc_job_tensor *tensor, osc_str name);

/* ---- values.c ---- */

/* Reads the files that the settings name, into `files`. */
osc_status osc_read_given_values(osc_input *files, const osc_bench_settings *settings, osc_given_values *given,
                                 osc_error *error);

/* Fills an input whose type and shape are set. With no `given` values it takes random ones. */
osc_status osc_fill_input(osc_arena *arena, const osc_given_value *given, uint64_t seed, osc_job_tensor *input,
                          osc_error *error);

#endif
