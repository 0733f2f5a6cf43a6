#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

#include "base/error.h"

OSC_PRINTF(1) static osc_figure figure(const char *format, ...) {
  osc_figure result;
  va_list args;
  va_start(args, format);
  (void)vsnprintf(result.text, sizeof result.text, format, args);
  va_end(args);
  return result;
}

osc_figure osc_show_time(double picoseconds) {
  static const char *const units[] = {"ns", "us", "ms", "s"};
  if (picoseconds == 0)
    return figure("0");
  double value = picoseconds / OSC_NS;
  size_t unit = 0;
  for (; unit + 1 < OSC_COUNT(units) && fabs(value) >= 999.5; unit++)
    value /= 1000;
  int decimals = (fabs(value) < 99.95) + (fabs(value) < 9.995);
  return figure("%.*f %s", decimals, value, units[unit]);
}

osc_figure osc_show_bytes(double bytes) {
  static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
  size_t unit = 0;
  for (; unit + 1 < OSC_COUNT(units) && fabs(bytes) >= 999.995; unit++)
    bytes /= 1000;
  return figure("%.*f %s", unit ? 2 : 0, bytes, units[unit]);
}

osc_figure osc_show_share(double share) {
  return figure("%.1f%%", 100 * share);
}

osc_figure osc_show_count(int64_t count) {
  osc_figure digits = figure("%" PRId64, count);
  osc_figure grouped = {{0}};
  size_t size = strlen(digits.text);
  for (size_t from = 0, to = 0; from < size; from++) {
    if (from > 0 && osc_is_digit(digits.text[from - 1]) && (size - from) % 3 == 0)
      grouped.text[to++] = ',';
    grouped.text[to++] = digits.text[from];
  }
  return grouped;
}

osc_figure osc_show_large(double amount) {
  static const char *const prefixes[] = {"", " k", " M", " G", " T", " P", " E"};
  size_t prefix = 0;
  for (; prefix + 1 < OSC_COUNT(prefixes) && fabs(amount) >= 999.5; prefix++)
    amount /= 1000;
  int decimals = prefix || amount != floor(amount) ? (fabs(amount) < 99.95) + (fabs(amount) < 9.995) : 0;
  return figure("%.*f%s", decimals, amount, prefixes[prefix]);
}

osc_figure osc_show_exact_real(double value) {
  osc_figure result = figure("%.15g", value);
  for (int digits = 16; digits <= 17 && strtod(result.text, NULL) != value; digits++)
    result = figure("%.*g", digits, value);
  return result;
}

osc_figure osc_show_exact_us(int64_t picoseconds) {
  uint64_t magnitude = picoseconds < 0 ? 0 - (uint64_t)picoseconds : (uint64_t)picoseconds;
  osc_figure result =
      figure("%s%" PRIu64 ".%06" PRIu64, picoseconds < 0 ? "-" : "", magnitude / OSC_US, magnitude % OSC_US);
  char *last = result.text + strlen(result.text) - 1;
  for (; last[0] == '0' && last[-1] != '.'; last--)
    *last = '\0';
  return result;
}

osc_figure osc_show_wall_clock(int64_t epoch_ns) {
  const int64_t second = OSC_SECOND / OSC_NS;
  time_t seconds = (time_t)(epoch_ns / second);
  struct tm utc = {0};
  gmtime_r(&seconds, &utc);
  return figure("%04d-%02d-%02dT%02d:%02d:%02d.%06dZ", utc.tm_year + 1900, utc.tm_mon + 1, utc.tm_mday, utc.tm_hour,
                utc.tm_min, utc.tm_sec, (int)(epoch_ns % second / 1000));
}

typedef struct {
  const char *spellings; /* apart by spaces, in any case */
  double factor;
} unit;

static bool read_amount(osc_str text, const unit *units, size_t unit_count, double *amount) {
  size_t digits = text.size;
  while (digits > 0 && !osc_is_digit(text.data[digits - 1]))
    digits--;
  osc_str suffix = osc_str_trimmed(osc_str_from(text, digits));
  if (!osc_str_to_real(osc_str_trimmed(osc_str_head(text, digits)), amount))
    return false;
  for (size_t i = 0; i < unit_count; i++) {
    for (osc_str rest = osc_cstr(units[i].spellings); rest.data;) {
      osc_str spelling = osc_str_split(&rest, " ");
      if (spelling.size == suffix.size && (suffix.size == 0 || osc_str_find_nocase(spelling, suffix) == 0)) {
        *amount *= units[i].factor;
        return true;
      }
    }
  }
  return false;
}

bool osc_read_size(osc_str text, double *bytes) {
  static const unit units[] = {{" B", 1},          {"k kB", 1e3},      {"M MB", 1e6},
                               {"G GB", 1e9},      {"T TB", 1e12},     {"Ki KiB", 0x1p10},
                               {"Mi MiB", 0x1p20}, {"Gi GiB", 0x1p30}, {"Ti TiB", 0x1p40}};
  if (!read_amount(text, units, OSC_COUNT(units), bytes))
    return false;
  *bytes = floor(*bytes);
  return *bytes >= 1 && *bytes < 0x1p62;
}

bool osc_read_seconds(osc_str text, double *seconds) {
  static const unit units[] = {{" s sec", 1}, {"ms", 1e-3}, {"m min", 60}, {"h", 3600}};
  return read_amount(text, units, OSC_COUNT(units), seconds) && *seconds >= 0;
}
