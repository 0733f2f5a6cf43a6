#include "base/text_proto.h"

#include <stdlib.h>

typedef struct {
  osc_str text;
  size_t at;
  osc_writer *out;
  const char *fault;
} parser;

static const osc_schema no_fields[] = {{0}};

static bool fail(parser *p, const char *fault) {
  p->fault = p->at >= p->text.size ? "the text ends early" : fault;
  return false;
}

static char current(const parser *p) {
  return (char)(p->at < p->text.size ? p->text.data[p->at] : '\0');
}

/* Skips blanks and comments, and returns the next character. */
static char peek(parser *p) {
  for (bool in_comment = false; p->at < p->text.size; p->at++) {
    char c = current(p);
    in_comment = c == '#' || (in_comment && c != '\n');
    if (!in_comment && c != ' ' && (c < '\t' || c > '\r'))
      break;
  }
  return current(p);
}

static bool accept(parser *p, char c) {
  bool found = peek(p) == c;
  p->at += found;
  return found;
}

static bool is_word_character(char c) {
  return osc_is_lower(c) || osc_is_upper(c) || osc_is_digit(c) || c == '_' || c == '-' || c == '+' || c == '.';
}

static osc_str read_word(parser *p) {
  peek(p);
  size_t start = p->at;
  while (is_word_character(current(p)))
    p->at++;
  return (osc_str){p->text.data + start, p->at - start};
}

static int digit_value(char c) {
  if (osc_is_digit(c))
    return c - '0';
  return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : 16;
}

static uint32_t read_digits(parser *p, int base, int most) {
  uint32_t value = 0;
  for (; most > 0 && digit_value(current(p)) < base; most--, p->at++)
    value = value * (uint32_t)base + (uint32_t)digit_value(current(p));
  return value;
}

/* After the backslash of an escape with u or U. Gives the character in UTF-8, and returns its size. */
static size_t read_code_point(parser *p, char bytes[4]) {
  static const uint8_t first_bits[] = {0, 0xc0, 0xe0, 0xf0};
  int digits = current(p) == 'u' ? 4 : 8;
  p->at++;
  uint32_t code = read_digits(p, 16, digits);
  size_t later = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  bytes[0] = (char)(first_bits[later] | code >> 6 * later);
  for (size_t i = 1; i <= later; i++)
    bytes[i] = (char)(0x80 | (code >> 6 * (later - i) & 0x3f));
  return later + 1;
}

static char read_escape(parser *p) {
  static const char letters[] = "abfnrtv";
  char c = current(p);
  if (digit_value(c) < 8)
    return (char)read_digits(p, 8, 3);
  p->at += p->at < p->text.size;
  if (c == 'x' || c == 'X')
    return (char)read_digits(p, 16, 2);
  const char *letter = c ? strchr(letters, c) : NULL;
  return (char)(letter ? "\a\b\f\n\r\t\v"[letter - letters] : c);
}

/* Neighbouring literals join into one string. */
static bool read_string(parser *p, bool keep) {
  for (char quote = peek(p); quote == '"' || quote == '\''; quote = peek(p)) {
    for (p->at++; current(p) != quote;) {
      if (p->at >= p->text.size)
        return fail(p, "a string is not closed");
      char bytes[4] = {p->text.data[p->at++]};
      size_t size = 1;
      if (bytes[0] == '\\' && (current(p) == 'u' || current(p) == 'U'))
        size = read_code_point(p, bytes);
      else if (bytes[0] == '\\')
        bytes[0] = read_escape(p);
      for (size_t i = 0; keep && i < size; i++)
        OSC_PUSH(p->out->arena, &p->out->bytes, bytes[i]);
    }
    p->at++;
  }
  return true;
}

/* The library reads and runs in the "C" locale. strtod also takes "inf" and "nan", and the format allows an "f". */
static bool read_real(parser *p, const osc_schema *field, osc_str word) {
  char digits[400];
  char *end;
  (void)snprintf(digits, sizeof digits, "%.*s", OSC_FMT(word));
  double wide = strtod(digits, &end);
  if (end == digits || !osc_str_is_any(osc_str_from(word, (size_t)(end - digits)), OSC_LIST("", "f", "F")))
    return fail(p, "a number was expected");
  bool is_single = field->type == OSC_TEXT_FLOAT;
  float single = is_single ? strtof(digits, NULL) : 0;
  uint64_t bits = 0;
  memcpy(&bits, is_single ? (void *)&single : (void *)&wide, is_single ? sizeof single : sizeof wide);
  char encoded[2 * OSC_MAX_VARINT];
  end = osc_write_number(encoded, field->number, is_single ? OSC_WIRE_FIXED32 : OSC_WIRE_FIXED64, bits);
  osc_append(p->out->arena, &p->out->bytes, (osc_str){encoded, (size_t)(end - encoded)});
  return true;
}

/* As in C, "0x1f" is hexadecimal and "017" is octal. */
static bool read_integer(osc_str word, int64_t *value) {
  osc_str digits = osc_str_from(word, osc_str_starts(word, "-"));
  if (!digits.data || digits.size < 2 || digits.data[0] != '0')
    return osc_str_to_int(word, value);
  int base = osc_str_starts_any(digits, OSC_LIST("0x", "0X")) ? 16 : 8;
  size_t first = base == 16 ? 2 : 1;
  uint64_t magnitude = 0;
  for (size_t i = first; i < digits.size; i++) {
    if (digit_value(digits.data[i]) >= base || __builtin_mul_overflow(magnitude, base, &magnitude))
      return false;
    magnitude += (uint64_t)digit_value(digits.data[i]);
  }
  *value = (int64_t)(digits.size < word.size ? 0 - magnitude : magnitude);
  return digits.size > first;
}

static bool read_scalar(parser *p, const osc_schema *field) {
  osc_str word = read_word(p);
  if (word.size == 0)
    return fail(p, "a value is missing");
  if (!field)
    return true;
  if (field->type == OSC_TEXT_FLOAT || field->type == OSC_TEXT_DOUBLE)
    return read_real(p, field, word);
  int64_t value = osc_str_is_any(word, OSC_LIST("true", "True", "t"));
  bool is_truth = field->type == OSC_TEXT_BOOL && (value || osc_str_is_any(word, OSC_LIST("false", "False", "f")));
  if (!is_truth && !read_integer(word, &value)) {
    if (field->type != OSC_TEXT_ENUM)
      return fail(p, "an integer was expected");
    value = field->enum_value(word);
  }
  osc_put_integer(p->out, field->number, (uint64_t)value);
  return true;
}

static bool read_fields(parser *p, const osc_schema *schema, char closer, int depth);

/* `field` is NULL for a value to skip. */
static bool read_value(parser *p, const osc_schema *field, int depth) { /* NOLINT(misc-no-recursion): depth is capped */
  char opener = peek(p);
  size_t begun = osc_begin_message(p->out);
  if (opener == '"' || opener == '\'') {
    if (!read_string(p, field != NULL)) {
      p->out->bytes.count = begun;
      return false;
    }
  } else if (opener == '{' || opener == '<') {
    if (depth >= OSC_MAX_TEXT_DEPTH)
      return fail(p, "messages are nested more than 100 deep");
    p->at++;
    read_fields(p, field && field->fields ? field->fields : no_fields, opener == '{' ? '}' : '>', depth + 1);
  } else {
    return read_scalar(p, field);
  }
  if (field)
    osc_end_message(p->out, field->number, begun);
  return !p->fault;
}

static const osc_schema *find_field(const osc_schema *schema, osc_str name) {
  for (; schema->name; schema++)
    if (osc_str_is(name, schema->name))
      return schema;
  return NULL;
}

static osc_str read_field_name(parser *p) {
  if (peek(p) != '[')
    return read_word(p);
  osc_str extension = osc_str_before(osc_str_from(p->text, p->at), "]");
  p->at = OSC_MIN(p->at + extension.size + 1, p->text.size);
  return extension;
}

/* NOLINTNEXTLINE(misc-no-recursion): depth is capped */
static bool read_fields(parser *p, const osc_schema *schema, char closer, int depth) {
  while (peek(p), closer ? !accept(p, closer) : p->at < p->text.size) {
    osc_str name = read_field_name(p);
    if (name.size == 0)
      return fail(p, "a field name was expected");
    const osc_schema *field = find_field(schema, name);
    accept(p, ':');
    if (accept(p, '[')) {
      for (; !accept(p, ']'); accept(p, ','))
        if (!read_value(p, field, depth))
          return false;
    } else if (!read_value(p, field, depth)) {
      return false;
    }
    if (!accept(p, ','))
      accept(p, ';');
  }
  return true;
}

osc_str osc_text_proto_start(osc_str text) {
  parser p = {.text = text, .at = osc_str_starts(text, "\xef\xbb\xbf") ? 3 : 0};
  peek(&p);
  return osc_str_from(text, p.at);
}

osc_str osc_json_start(osc_str text) {
  for (text = osc_text_proto_start(text); osc_str_starts_any(text, OSC_LIST("//", "/*"));) {
    osc_str_split(&text, osc_str_starts(text, "//") ? "\n" : "*/");
    text = osc_text_proto_start(text);
  }
  return text;
}

osc_status osc_text_to_wire(osc_str text, const osc_schema *schema, osc_writer *out, osc_error *error) {
  parser p = {.text = text, .at = text.size - osc_text_proto_start(text).size, .out = out};
  read_fields(&p, schema, '\0', 0);
  if (out->arena->failed)
    return osc_no_memory(error);
  if (!p.fault)
    return OSC_OK;
  size_t line = 1;
  for (size_t i = 0; i < p.at; i++)
    line += text.data[i] == '\n';
  return osc_fail(error, OSC_CORRUPT, "%s (line %zu, byte %zu)", p.fault, line, p.at);
}
