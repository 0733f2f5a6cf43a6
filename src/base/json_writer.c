#include "base/json_writer.h"

#include <math.h>

enum { FLUSH_FROM = 32 << 10 };

/* The stream keeps any write error, for its owner to check once. */
static void flush(osc_json *json) {
  if (json->pending.count)
    (void)fwrite(json->pending.items, 1, json->pending.count, json->out);
  json->pending.count = 0;
}

/* yajl escapes only ASCII's control characters, and a terminal obeys some others. */
static void append_escaped(osc_json *json, osc_str text) {
  while (text.size) {
    uint32_t code_point;
    char escape[16];
    size_t length = osc_utf8_decode(text, &code_point);
    osc_str character = osc_str_head(text, OSC_MAX(length, 1));
    text = osc_str_from(text, character.size);
    if (length > 1 && osc_is_control(code_point))
      character = (osc_str){escape, (size_t)snprintf(escape, sizeof escape, "\\u%04x", code_point)};
    osc_append(json->arena, &json->pending, character);
  }
}

static void collect(void *context, const char *text, size_t size) {
  osc_json *json = context;
  if (json->in_wide_text)
    append_escaped(json, (osc_str){text, size});
  else
    osc_append(json->arena, &json->pending, (osc_str){text, size});
  if (json->pending.count >= FLUSH_FROM)
    flush(json);
}

bool osc_json_open(osc_arena *arena, FILE *out, osc_json *json) {
  *json = (osc_json){.generator = yajl_gen_alloc(NULL), .arena = arena, .out = out};
  if (json->generator)
    yajl_gen_config(json->generator, yajl_gen_print_callback, collect, json);
  return json->generator != NULL;
}

void osc_json_close(osc_json *json) {
  collect(json, "\n", 1);
  flush(json);
  yajl_gen_free(json->generator);
}

static osc_str valid_utf8(osc_json *json, osc_str text) {
  size_t ascii = 0;
  while (ascii < text.size && (uint8_t)text.data[ascii] < 0x80)
    ascii++;
  if (ascii == text.size)
    return text;
  json->in_wide_text = true;
  json->repaired.count = 0;
  while (text.size) {
    uint32_t code_point;
    size_t length = osc_utf8_decode(text, &code_point);
    osc_append(json->arena, &json->repaired, length ? osc_str_head(text, length) : osc_cstr("\xef\xbf\xbd"));
    text = osc_str_from(text, OSC_MAX(length, 1));
  }
  return osc_bytes_str(&json->repaired);
}

void osc_json_text(osc_json *json, osc_str text) {
  if (!text.data) {
    yajl_gen_null(json->generator);
    return;
  }
  text = valid_utf8(json, text);
  yajl_gen_string(json->generator, (const unsigned char *)text.data, text.size);
  json->in_wide_text = false;
}

void osc_json_key(osc_json *json, const char *key) {
  osc_json_text(json, osc_cstr(key));
}

void osc_json_texts(osc_json *json, const char *key, const osc_texts *texts) {
  osc_json_key(json, key);
  yajl_gen_array_open(json->generator);
  OSC_EACH (text, texts)
    osc_json_text(json, osc_cstr(*text));
  yajl_gen_array_close(json->generator);
}

void osc_json_digits(osc_json *json, const char *digits) {
  yajl_gen_number(json->generator, digits, strlen(digits));
}

void osc_json_real(osc_json *json, double value) {
  if (!isfinite(value)) {
    yajl_gen_null(json->generator);
    return;
  }
  char digits[32];
  (void)snprintf(digits, sizeof digits, "%.12g", value);
  osc_json_digits(json, digits);
}
