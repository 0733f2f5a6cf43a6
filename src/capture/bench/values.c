/* The values that a model is fed. */
#include <unistd.h>

#include "base/units.h"
#include "capture/bench/job.h"
#include "formats/data/data_formats.h"
#include "formats/tfrecord.h"
#include "model/arrays.h"

enum { MOST_BYTES_OF_RECORDS = 64 << 20 };

/* Both ends are included for integers, and only the low one for reals. */
typedef struct {
  double low;
  double high;
} range;

static osc_status read_strings(osc_arena *arena, const osc_file *file, osc_tensor_values *values, osc_error *error) {
  OSC_VEC(osc_str) strings = {0};
  osc_str rest = osc_file_head(arena, file, MOST_BYTES_OF_RECORDS);
  for (osc_str record; osc_next_record(&rest, &record) && osc_payload_is_sound(record);)
    OSC_PUSH(arena, &strings, record);
  if (strings.count == 0)
    OSC_PUSH(arena, &strings, file->stored);
  int64_t *count = OSC_NEW(arena, int64_t, 1);
  if (!count || arena->failed)
    return osc_no_memory(error);
  *count = (int64_t)strings.count;
  *values = (osc_tensor_values){{OSC_DT_STRING, {1, count}}, strings.items};
  return OSC_OK;
}

static osc_status read_file(osc_input *files, const osc_query *query, const char *path, osc_given_value *value,
                            osc_error *error) {
  osc_file *file;
  OSC_TRY(osc_input_open(files, path, &file, error));
  value->kind = OSC_FROM_BYTES;
  if (!osc_is_npy(osc_file_head(&files->arena, file, 8)) && !osc_str_ends(osc_cstr(path), ".npy"))
    return read_strings(&files->arena, file, &value->array, error);
  files->paths.count = 0;
  if (!OSC_PUSH(&files->arena, &files->paths, path))
    return osc_no_memory(error);
  OSC_TRY(osc_load_arrays(files, query, error));
  value->kind = OSC_FROM_ARRAY;
  value->array.tensor = files->arrays->arrays.items[0].tensor;
  return OSC_OK;
}

osc_status osc_read_given_values(osc_input *files, const osc_bench_settings *settings, osc_given_values *given,
                                 osc_error *error) {
  OSC_EACH (file, &settings->files) {
    osc_given_value value = {.name = file->name, .origin = file->text};
    OSC_TRY(read_file(files, &settings->query, file->text, &value, error));
    OSC_PUSH(&files->arena, given, value);
  }
  OSC_EACH (typed, &settings->values)
    OSC_PUSH(&files->arena, given, (osc_given_value){typed->name, OSC_FROM_TEXT, .text = osc_cstr(typed->text)});
  return files->arena.failed ? osc_no_memory(error) : OSC_OK;
}

/* From 0 up to 1, by SplitMix64. It has a float32's digits, so that it never rounds up to 1. */
static double next_random(uint64_t *state) {
  uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
  bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
  return (double)((bits ^ bits >> 31) >> 40) * 0x1p-24;
}

static bool is_integer(const osc_dtype_traits *type) {
  return type->family == OSC_SIGNED_INTEGER || type->family == OSC_UNSIGNED_INTEGER;
}

static bool can_hold(osc_dtype dtype, double value) {
  const osc_dtype_traits *type = osc_traits_of(dtype);
  if (!is_integer(type))
    return true;
  bool is_signed = type->family == OSC_SIGNED_INTEGER;
  double end = dtype == OSC_DT_BOOL ? 2 : ldexp(1, OSC_MIN(type->bits - is_signed, 63));
  return value == floor(value) && value < end && value >= (is_signed ? -end : 0);
}

static uint16_t as_16_bit_float(double value, const osc_float_layout *layout) {
  double infinity = ldexp(ldexp(1, layout->exponent_bits) - 1, layout->mantissa_bits);
  double bits = infinity + (isnan(value) ? 1 : 0);
  if (isfinite(value)) {
    int exponent = OSC_MAX(value == 0 ? INT32_MIN : ilogb(value), 1 - layout->bias);
    double units = nearbyint(ldexp(fabs(value), layout->mantissa_bits - exponent));
    bits = fmin(ldexp(exponent + layout->bias - 1, layout->mantissa_bits) + units, infinity);
  }
  return (uint16_t)((unsigned)bits | (signbit(value) ? 0x8000U : 0));
}

/* The type must be able to hold the value. A complex number gets a real part alone. */
static void store(const osc_dtype_traits *type, double value, char *at) {
  if (is_integer(type))
    memcpy(at, &(int64_t){(int64_t)value}, type->size);
  else if (type->layout.exponent_bits)
    memcpy(at, &(uint16_t){as_16_bit_float(value, &type->layout)}, sizeof(uint16_t));
  else if (type->bits == 32)
    memcpy(at, &(float){(float)value}, sizeof(float));
  else
    memcpy(at, &value, sizeof value);
}

/* Rows repeat if the batch is larger than the array. */
static osc_status copy_array(const osc_given_value *given, const osc_job_tensor *input, char *bytes, osc_error *error) {
  const osc_tensor *array = &given->array.tensor;
  const osc_tensor *tensor = &input->values.tensor;
  const osc_dtype_traits *type = osc_traits_of(tensor->dtype);
  int64_t stored = osc_elements(array->dims);
  int64_t count = osc_elements(tensor->dims);
  for (int64_t i = 0; i < count; i++, bytes += type->size) {
    double value = osc_tensor_real(array, i % stored);
    if (array->dtype == tensor->dtype)
      memcpy(bytes, array->bytes.data + (size_t)(i % stored) * type->size, type->size);
    else if (can_hold(tensor->dtype, value))
      store(type, value, bytes);
    else
      return osc_fail(error, OSC_USAGE, "the input %s is %s, which cannot hold the value %s from %s", input->name,
                      type->name, osc_show_exact_real(value).text, given->origin);
  }
  return OSC_OK;
}

/* Integers are often indexes or masks, for which 0 and 1 are safe. Dropout and training are off. */
static range usual_range(const osc_job_tensor *input) {
  const osc_tensor *tensor = &input->values.tensor;
  if (tensor->dims.rank == 0 && tensor->dtype == OSC_DT_BOOL)
    return (range){0, 0};
  if (tensor->dims.rank == 0 && osc_str_has_any_nocase(osc_cstr(input->name), OSC_LIST("keep")))
    return (range){1, 1};
  return (range){0, tensor->dtype == OSC_DT_UINT8 && tensor->dims.rank > 0 ? UINT8_MAX : 1};
}

static bool read_number(osc_str text, double *number) {
  text = osc_str_trimmed(text);
  *number = osc_str_is_any(text, OSC_LIST("true", "True"));
  return osc_str_is_any(text, OSC_LIST("true", "True", "false", "False")) ||
         (osc_str_to_real(text, number) && isfinite(*number));
}

static osc_status read_range(osc_str text, const osc_job_tensor *input, range *values, osc_error *error) {
  osc_dtype dtype = input->values.tensor.dtype;
  osc_str high = text;
  osc_str low = osc_str_split(&high, ":");
  if (!read_number(low, &values->low) || !read_number(high.data ? high : low, &values->high) ||
      values->low > values->high || !can_hold(dtype, values->low) || !can_hold(dtype, values->high))
    return osc_fail(error, OSC_USAGE, "the input %s takes a %s value, or LOW:HIGH for random ones, not '%.*s'",
                    input->name, osc_traits_of(dtype)->name, OSC_FMT(text));
  return OSC_OK;
}

static void draw_values(range values, uint64_t seed, const osc_tensor *tensor, char *bytes) {
  const osc_dtype_traits *type = osc_traits_of(tensor->dtype);
  for (size_t at = 0; at < tensor->bytes.size; at += type->size) {
    double step = next_random(&seed) * (values.high - values.low + is_integer(type));
    store(type, values.low + (is_integer(type) ? floor(step) : step), bytes + at);
  }
}

static osc_status fill_numbers(osc_arena *arena, const osc_given_value *given, uint64_t seed, osc_job_tensor *input,
                               osc_error *error) {
  osc_tensor *tensor = &input->values.tensor;
  size_t size = (size_t)osc_size_of_values(tensor->dtype, tensor->dims);
  range values = usual_range(input);
  if (given && given->kind == OSC_FROM_BYTES)
    return osc_fail(error, OSC_USAGE, "the input %s takes numbers, and %s is not a .npy file", input->name,
                    given->origin);
  if (given && given->kind == OSC_FROM_TEXT)
    OSC_TRY(read_range(given->text, input, &values, error));
  char *bytes = osc_alloc(arena, size, 1);
  if (!bytes)
    return osc_no_memory(error);
  tensor->bytes = (osc_str){bytes, size};
  if (given && given->kind == OSC_FROM_ARRAY)
    return copy_array(given, input, bytes, error);
  draw_values(values, seed, tensor, bytes);
  input->origin = values.low == values.high ? osc_printf(arena, "%g", values.low)
                                            : osc_printf(arena, "random, %g to %g", values.low, values.high);
  return OSC_OK;
}

static osc_status fill_strings(osc_arena *arena, const osc_given_value *given, osc_job_tensor *input,
                               osc_error *error) {
  bool is_array = given && given->kind != OSC_FROM_TEXT;
  if (is_array && !given->array.strings)
    return osc_fail(error, OSC_USAGE, "the input %s takes strings, and %s holds numbers", input->name, given->origin);
  int64_t count = osc_elements(input->values.tensor.dims);
  osc_str *strings = OSC_NEW(arena, osc_str, (size_t)count);
  if (!strings)
    return osc_no_memory(error);
  osc_str text = given ? given->text : osc_cstr("");
  for (int64_t i = 0; i < count; i++)
    strings[i] = is_array ? given->array.strings[i % osc_elements(given->array.tensor.dims)] : text;
  input->values.strings = strings;
  input->origin = input->origin ? input->origin : osc_printf(arena, "\"%.*s\"", OSC_FMT(text));
  return OSC_OK;
}

static bool can_make(osc_dtype dtype) {
  const osc_dtype_traits *type = osc_traits_of(dtype);
  return dtype == OSC_DT_STRING || (type->size && type->bits >= (is_integer(type) ? 8 : 16));
}

osc_status osc_fill_input(osc_arena *arena, const osc_given_value *given, uint64_t seed, osc_job_tensor *input,
                          osc_error *error) {
  const osc_tensor *tensor = &input->values.tensor;
  const osc_dtype_traits *type = osc_traits_of(tensor->dtype);
  if (!can_make(tensor->dtype))
    return osc_fail(error, OSC_UNSUPPORTED, "the input %s is of %s type, and only numbers and strings can be fed",
                    input->name, type->name ? type->name : "an unknown");
  /* The runtime takes a copy. */
  double room = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE) / 2;
  double count = (double)osc_elements(tensor->dims);
  if (count < 0 || count * (double)(type->size ? type->size : sizeof(osc_str)) > room)
    return osc_fail(error, OSC_UNSUPPORTED, "the input %s of shape %s would take over half of this machine's memory",
                    input->name, osc_show_dims(arena, tensor->dims));
  if (given && given->kind == OSC_FROM_ARRAY && count > 0 && osc_elements(given->array.tensor.dims) == 0)
    return osc_fail(error, OSC_USAGE, "%s is empty, so it cannot fill the input %s", given->origin, input->name);
  input->origin = given ? given->origin : NULL;
  return tensor->dtype == OSC_DT_STRING ? fill_strings(arena, given, input, error)
                                        : fill_numbers(arena, given, seed, input, error);
}
