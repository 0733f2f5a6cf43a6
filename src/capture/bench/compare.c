/* Feeds two models the same values, and compares what they give. */
#include "capture/bench/results.h"

/* Of an output's largest magnitude. Two runtimes add in different orders, so they never agree exactly. */
static const double usual_tolerance = 1e-3;
static const double tolerance_for_16_bits = 2e-2;

typedef bool likeness(const osc_job_tensor *a, const osc_job_tensor *b);

static bool have_same_name(const osc_job_tensor *a, const osc_job_tensor *b) {
  return osc_tensor_is_named(a, osc_cstr(b->name)) || osc_tensor_is_named(a, osc_cstr(b->tensor));
}

/* Sizes of `b` may be open. */
static bool have_same_form(const osc_job_tensor *a, const osc_job_tensor *b) {
  const osc_tensor *known = &a->values.tensor;
  const osc_tensor *open = &b->values.tensor;
  bool agree = known->dims.rank == open->dims.rank;
  for (int64_t i = 0; agree && i < open->dims.rank; i++)
    agree = open->dims.dims[i] < 0 || open->dims.dims[i] == known->dims.dims[i];
  return (agree || open->dims.rank < 0) && osc_traits_of(known->dtype)->family == osc_traits_of(open->dtype)->family;
}

/* For each of `first`, its index in `second` or OSC_NONE: by name, and else the next free one of the same form. */
static size_t *pair_up(osc_arena *arena, const osc_job_tensors *first, const osc_job_tensors *second) {
  likeness *const tests[] = {have_same_name, have_same_form};
  size_t *partners = OSC_NEW(arena, size_t, first->count);
  bool *is_taken = OSC_NEW(arena, bool, second->count);
  if (!partners || !is_taken)
    return NULL;
  for (size_t i = 0; i < first->count; i++)
    partners[i] = OSC_NONE;
  for (size_t test = 0; test < OSC_COUNT(tests); test++) {
    for (size_t i = 0; i < first->count; i++) {
      for (size_t j = 0; j < second->count && partners[i] == OSC_NONE; j++) {
        if (is_taken[j] || !tests[test](&first->items[i], &second->items[j]))
          continue;
        partners[i] = j;
        is_taken[j] = true;
      }
    }
  }
  return partners;
}

bool osc_share_inputs(osc_arena *arena, const osc_job *first, osc_job_request *second) {
  osc_job_tensors declared;
  osc_error ignored;
  if (osc_declared_inputs(arena, second, &declared, &ignored) != OSC_OK)
    return false;
  const size_t *partners = pair_up(arena, &first->inputs, &declared);
  osc_given_values given = {0};
  for (size_t i = 0; partners && i < first->inputs.count; i++) {
    const osc_job_tensor *input = &first->inputs.items[i];
    if (partners[i] != OSC_NONE && have_same_form(input, &declared.items[partners[i]]))
      OSC_PUSH(arena, &given,
               (osc_given_value){osc_cstr(declared.items[partners[i]].name), OSC_FROM_ARRAY, input->values,
                                 .origin = input->origin});
  }
  if (given.count < declared.count)
    return false;
  second->given = given;
  second->query.batch = 0;
  return true;
}

static osc_job_tensors outputs_with_values(osc_arena *arena, const osc_trial *trial) {
  osc_job_tensors outputs = {0};
  for (size_t i = 0; i < trial->outputs.count; i++) {
    osc_job_tensor output = trial->job->outputs.items[i];
    output.values = trial->outputs.items[i];
    if (output.values.tensor.dtype)
      OSC_PUSH(arena, &outputs, output);
  }
  return outputs;
}

static double tolerance_for(const osc_tensor *a, const osc_tensor *b) {
  const osc_dtype_traits *types[] = {osc_traits_of(a->dtype), osc_traits_of(b->dtype)};
  if (types[0]->layout.exponent_bits || types[1]->layout.exponent_bits)
    return tolerance_for_16_bits;
  return types[0]->family == OSC_FLOATING || types[0]->family == OSC_COMPLEX ? usual_tolerance : 0;
}

/* A complex number is two of them. */
static double real_at(const osc_tensor *tensor, int64_t index) {
  const osc_dtype_traits *type = osc_traits_of(tensor->dtype);
  return osc_number_at(tensor->dtype, tensor->bytes.data + (size_t)index * (size_t)OSC_MAX(type->bits / 8, 1));
}

/* NaN or an infinity agrees only with the same. */
static void compare_numbers(const osc_tensor *a, const osc_tensor *b, osc_comparison_row *row) {
  int64_t count = osc_elements(a->dims) * (osc_traits_of(a->dtype)->family == OSC_COMPLEX ? 2 : 1);
  double largest = 0;
  row->difference = 0;
  for (int64_t i = 0; i < count; i++) {
    double first = real_at(a, i);
    double second = real_at(b, i);
    if (isfinite(first) && isfinite(second)) {
      largest = fmax(largest, fmax(fabs(first), fabs(second)));
      row->difference = fmax(row->difference, fabs(first - second));
    } else if (first != second && !(isnan(first) && isnan(second))) {
      row->difference = INFINITY;
    }
  }
  row->relative = row->difference == 0 ? 0 : row->difference / largest;
  row->agrees = row->relative <= row->tolerance;
}

static bool are_comparable(const osc_tensor *a, const osc_tensor *b) {
  return osc_dims_equal(a->dims, b->dims) && (a->dtype == OSC_DT_STRING) == (b->dtype == OSC_DT_STRING) &&
         (osc_traits_of(a->dtype)->family == OSC_COMPLEX) == (osc_traits_of(b->dtype)->family == OSC_COMPLEX);
}

static void compare(const osc_tensor_values *a, const osc_tensor_values *b, osc_comparison_row *row) {
  row->agrees = are_comparable(&a->tensor, &b->tensor);
  if (row->agrees && !a->strings)
    compare_numbers(&a->tensor, &b->tensor, row);
  for (int64_t i = 0; row->agrees && a->strings && i < osc_elements(a->tensor.dims); i++)
    row->agrees = osc_str_equal(a->strings[i], b->strings[i]);
}

void osc_compare_outputs(osc_arena *arena, const osc_trial *first, const osc_trial *second,
                         osc_bench_results *results) {
  osc_job_tensors ours = outputs_with_values(arena, first);
  osc_job_tensors theirs = outputs_with_values(arena, second);
  const size_t *partners = pair_up(arena, &ours, &theirs);
  double tolerance = first->settings->tolerance;
  for (size_t i = 0; partners && i < ours.count; i++) {
    const osc_job_tensor *output = &ours.items[i];
    osc_comparison_row row = {first->job->batch,
                              osc_copy(arena, osc_cstr(output->name)).data,
                              .dims = osc_keep_dims(arena, output->values.tensor.dims),
                              .difference = NAN,
                              .relative = NAN,
                              .tolerance = NAN,
                              .agrees = OSC_UNKNOWN};
    if (partners[i] < theirs.count) {
      const osc_job_tensor *other = &theirs.items[partners[i]];
      row.other_name = osc_copy(arena, osc_cstr(other->name)).data;
      row.tolerance = isnan(tolerance) ? tolerance_for(&output->values.tensor, &other->values.tensor) : tolerance;
      compare(&output->values, &other->values, &row);
    }
    OSC_PUSH(arena, &results->comparisons, row);
  }
}
