#include "model/data_types.h"

/* TensorFlow 1 adds this to a type's number for a reference to it. */
enum { REFERENCE = 100 };

static const struct {
  const char *symbol;
  const char *name;
} types[] = {
    [1] = {"DT_FLOAT", "float32"},
    [2] = {"DT_DOUBLE", "float64"},
    [3] = {"DT_INT32", "int32"},
    [4] = {"DT_UINT8", "uint8"},
    [5] = {"DT_INT16", "int16"},
    [6] = {"DT_INT8", "int8"},
    [7] = {"DT_STRING", "string"},
    [8] = {"DT_COMPLEX64", "complex64"},
    [9] = {"DT_INT64", "int64"},
    [10] = {"DT_BOOL", "bool"},
    [11] = {"DT_QINT8", "qint8"},
    [12] = {"DT_QUINT8", "quint8"},
    [13] = {"DT_QINT32", "qint32"},
    [14] = {"DT_BFLOAT16", "bfloat16"},
    [15] = {"DT_QINT16", "qint16"},
    [16] = {"DT_QUINT16", "quint16"},
    [17] = {"DT_UINT16", "uint16"},
    [18] = {"DT_COMPLEX128", "complex128"},
    [19] = {"DT_HALF", "float16"},
    [20] = {"DT_RESOURCE", "resource"},
    [21] = {"DT_VARIANT", "variant"},
    [22] = {"DT_UINT32", "uint32"},
    [23] = {"DT_UINT64", "uint64"},
    [24] = {"DT_FLOAT8_E5M2", "float8_e5m2"},
    [25] = {"DT_FLOAT8_E4M3FN", "float8_e4m3fn"},
    [26] = {"DT_FLOAT8_E4M3FNUZ", "float8_e4m3fnuz"},
    [27] = {"DT_FLOAT8_E4M3B11FNUZ", "float8_e4m3b11fnuz"},
    [28] = {"DT_FLOAT8_E5M2FNUZ", "float8_e5m2fnuz"},
    [29] = {"DT_INT4", "int4"},
    [30] = {"DT_UINT4", "uint4"},
    [31] = {"DT_INT2", "int2"},
    [32] = {"DT_UINT2", "uint2"},
    [33] = {"DT_FLOAT4_E2M1FN", "float4_e2m1fn"},
};

const char *osc_data_type_name(int64_t number) {
  if (number > REFERENCE)
    number -= REFERENCE;
  return number > 0 && number < (int64_t)OSC_COUNT(types) ? types[number].name : NULL;
}

int64_t osc_data_type_of_symbol(osc_str symbol) {
  osc_str plain = osc_str_before(symbol, "_REF");
  for (size_t number = 1; number < OSC_COUNT(types); number++)
    if (osc_str_is(plain, types[number].symbol))
      return (int64_t)number + (plain.size < symbol.size ? REFERENCE : 0);
  return 0;
}
