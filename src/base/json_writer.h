/* JSON output that stays valid whatever bytes the strings hold. */
#ifndef OSC_BASE_JSON_WRITER_H
#define OSC_BASE_JSON_WRITER_H

#include <yajl/yajl_gen.h>

#include "base/arena.h"

typedef struct {
  yajl_gen generator;
  osc_arena *arena;
  FILE *out;
  osc_bytes pending;
  osc_bytes repaired;
  bool in_wide_text; /* text beyond ASCII is being written */
} osc_json;

bool osc_json_open(osc_arena *arena, FILE *out, osc_json *json);
void osc_json_close(osc_json *json);

/* Invalid UTF-8 becomes U+FFFD. Text with no data is null. */
void osc_json_text(osc_json *json, osc_str text);
void osc_json_key(osc_json *json, const char *key);

/* A member whose value is a list of texts. */
void osc_json_texts(osc_json *json, const char *key, const osc_texts *texts);

/* `digits` must be a JSON number. */
void osc_json_digits(osc_json *json, const char *digits);

/* NaN and the infinities are null. */
void osc_json_real(osc_json *json, double value);

#endif
