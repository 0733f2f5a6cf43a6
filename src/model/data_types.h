/* TensorFlow's DataType enum. */
#ifndef OSC_MODEL_DATA_TYPES_H
#define OSC_MODEL_DATA_TYPES_H

#include "base/str.h"

/* The name used in Python, such as "float32"; NULL if the number is not a known type. */
const char *osc_data_type_name(int64_t number);

/* From a symbol such as "DT_FLOAT"; 0 if it is not known. */
int64_t osc_data_type_of_symbol(osc_str symbol);

#endif
