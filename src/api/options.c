#include "api/options.h"

#include <stdlib.h>

const osc_option_info osc_option_infos[OSC_OPTION_COUNT] = {
    [OSC_OPTION_TABLE] = {"table", "NAME", "Only this table; also `summary` or `findings`"},
    [OSC_OPTION_SORT] = {"sort", "COLUMN[:asc|:desc]", "Sort rows; amounts go largest first by default"},
    [OSC_OPTION_LIMIT] = {"limit", "N", "At most N rows a table; 0 for all"},
    [OSC_OPTION_FILTER] = {"filter", "TEXT", "Rows that contain TEXT, or COLUMN=VALUE, COLUMN>N or COLUMN<N"},
    [OSC_OPTION_HOST] = {"host", "NAME", "Which host's file to read, in a run with several"},
    [OSC_OPTION_JOBS] = {"jobs", "N", "Threads to use; all cores by default"},
    [OSC_OPTION_BY] = {"by", "op|type|layer|scope", "What a row stands for"},
    [OSC_OPTION_STEPS] = {"steps", "A:B", "Only steps A to B, both included; also A, A: or :B"},
    [OSC_OPTION_TIME] = {"time", "A:B", "Only this window from the first event, such as 10ms:1.5s"},
    [OSC_OPTION_MIN_DURATION] = {"min-duration", "TIME", "Only events at least this long, such as 50us"},
    [OSC_OPTION_NAME] = {"name", "TEXT", "Only events whose name or op contains TEXT"},
    [OSC_OPTION_ALLOCATOR] = {"allocator", "NAME", "Which allocator to detail; the fullest device's by default"},
    [OSC_OPTION_FORMAT] = {"format", "chrome|pprof", "Chrome trace JSON (the default) or a pprof profile"},
};

osc_options *osc_options_new(void) {
  return calloc(1, sizeof(osc_options));
}

void osc_options_free(osc_options *options) {
  if (options)
    osc_arena_release(&options->arena);
  free(options);
}

void osc_options_on_progress(osc_options *options, void (*progress)(void *, const char *, double), void *user) {
  options->progress = (osc_progress){progress, user};
}

/* A bare number is microseconds, as in the reports. */
static bool parse_time(osc_str text, int64_t *time) {
  static const struct {
    const char *suffix;
    int64_t scale;
  } units[] = {{"ns", OSC_NS}, {"us", OSC_US}, {"\u00b5s", OSC_US}, {"ms", OSC_MS}, {"s", OSC_SECOND}, {"", OSC_US}};
  for (size_t i = 0; i < OSC_COUNT(units); i++) {
    double value;
    if (!osc_str_ends(text, units[i].suffix) ||
        !osc_str_to_real(osc_str_head(text, text.size - strlen(units[i].suffix)), &value))
      continue;
    *time = llround(fmin(value * (double)units[i].scale, (double)OSC_MAX_TIME));
    return value >= 0;
  }
  return false;
}

static bool parse_range(osc_str text, bool (*parse)(osc_str, int64_t *), osc_range *range) {
  osc_str last = text;
  osc_str first = osc_str_split(&last, ":");
  last = last.data ? last : first;
  *range = (osc_range){true, INT64_MIN, INT64_MAX};
  return text.size && (first.size == 0 || parse(first, &range->first)) &&
         (last.size == 0 || parse(last, &range->last)) && range->first <= range->last;
}

/* The choices are those in the option's placeholder, in the order of their enum. */
static bool parse_choice(osc_option_id id, osc_str text, int *choice) {
  *choice = 0;
  for (osc_str rest = osc_cstr(osc_option_infos[id].value); rest.data; ++*choice)
    if (osc_str_equal(osc_str_split(&rest, "|"), text))
      return true;
  return false;
}

static bool parse_value(osc_options *options, osc_option_id id, osc_str text) {
  osc_query *query = &options->query;
  int64_t number = -1;
  int choice = 0;
  bool valid = true;
  switch (id) {
  case OSC_OPTION_LIMIT:
    valid = osc_str_to_int(text, &number) && number >= 0;
    options->limit = (size_t)number;
    return valid;
  case OSC_OPTION_JOBS:
    valid = osc_str_to_int(text, &number) && number >= 1;
    query->jobs = (unsigned)OSC_MIN(number, OSC_MAX_JOBS);
    return valid;
  case OSC_OPTION_BY:
    valid = parse_choice(id, text, &choice);
    query->by = (osc_grouping)choice;
    return valid;
  case OSC_OPTION_FORMAT:
    valid = parse_choice(id, text, &choice);
    query->as_pprof = choice == 1;
    return valid;
  case OSC_OPTION_STEPS:
    return parse_range(text, osc_str_to_int, &query->steps);
  case OSC_OPTION_TIME:
    return osc_str_has(text, ":") && parse_range(text, parse_time, &query->time);
  case OSC_OPTION_MIN_DURATION:
    return parse_time(text, &query->min_duration);
  case OSC_OPTION_NAME:
    query->name = text;
    return true;
  case OSC_OPTION_ALLOCATOR:
    query->allocator = text;
    return true;
  default:
    return true;
  }
}

osc_status osc_options_set(osc_options *options, const char *name, const char *value, osc_error *error) {
  for (int id = 0; id < OSC_OPTION_COUNT; id++) {
    const osc_option_info *info = &osc_option_infos[id];
    if (strcmp(name, info->name) != 0)
      continue;
    if (!value)
      return osc_fail(error, OSC_USAGE, "--%s needs a value: %s", name, info->value);
    osc_str text = osc_copy(&options->arena, osc_cstr(value));
    if (options->arena.failed)
      return osc_no_memory(error);
    osc_query before = options->query;
    if (parse_value(options, (osc_option_id)id, text)) {
      options->given[id] = text.data;
      return OSC_OK;
    }
    options->query = before;
    return osc_fail(error, OSC_USAGE, "--%s takes %s, not '%s'. %s", name, info->value, value, info->help);
  }
  return osc_fail(error, OSC_USAGE, "there is no option --%s", name);
}

osc_query osc_query_of(const osc_options *options) {
  osc_query query = options ? options->query : (osc_query){0};
  if (query.jobs == 0)
    query.jobs = osc_default_jobs();
  return query;
}

osc_selection osc_selection_of(const osc_options *options) {
  if (!options)
    return (osc_selection){0};
  return (osc_selection){.table = options->given[OSC_OPTION_TABLE],
                         .sort = options->given[OSC_OPTION_SORT],
                         .filter = options->given[OSC_OPTION_FILTER],
                         .limit = options->given[OSC_OPTION_LIMIT] ? &options->limit : NULL};
}
