/* Converts protobuf text format to wire format, so that each format needs only a binary reader. */
#ifndef OSC_BASE_TEXT_PROTO_H
#define OSC_BASE_TEXT_PROTO_H

#include "base/wire.h"

enum { OSC_MAX_TEXT_DEPTH = 100 };

/* A schema is an array of these that ends with a NULL name. Fields that it does not list are skipped. */
typedef struct osc_schema {
  const char *name;
  uint32_t number;
  enum {
    OSC_TEXT_INTEGER,
    OSC_TEXT_BOOL,
    OSC_TEXT_FLOAT,
    OSC_TEXT_DOUBLE,
    OSC_TEXT_STRING,
    OSC_TEXT_ENUM,
    OSC_TEXT_MESSAGE
  } type;
  const struct osc_schema *fields;       /* of a message */
  int64_t (*enum_value)(osc_str symbol); /* of an enum */
} osc_schema;

/* Skips a byte-order mark, white space and comments. */
osc_str osc_text_proto_start(osc_str text);

/* The same for JSON, whose comments are C's. */
osc_str osc_json_start(osc_str text);

/* After a fault, `out` holds everything before it, and the error names the line. */
osc_status osc_text_to_wire(osc_str text, const osc_schema *schema, osc_writer *out, osc_error *error);

#endif
