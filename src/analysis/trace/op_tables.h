/* The op tables that `ops` and `overview` share. */
#ifndef OSC_ANALYSIS_TRACE_OP_TABLES_H
#define OSC_ANALYSIS_TRACE_OP_TABLES_H

#include "analysis/trace/layers.h"

extern const osc_table_shape osc_op_shapes[OSC_BY_SCOPE + 1];

#endif
