/* The options of every command: their help, and their parsed values. */
#ifndef OSC_API_OPTIONS_H
#define OSC_API_OPTIONS_H

#include "model/query.h"
#include "render/render.h"

typedef enum {
  OSC_OPTION_TABLE,
  OSC_OPTION_SORT,
  OSC_OPTION_LIMIT,
  OSC_OPTION_FILTER,
  OSC_OPTION_HOST,
  OSC_OPTION_JOBS,
  OSC_COMMON_OPTION_COUNT,
  OSC_OPTION_BY = OSC_COMMON_OPTION_COUNT,
  OSC_OPTION_STEPS,
  OSC_OPTION_TIME,
  OSC_OPTION_MIN_DURATION,
  OSC_OPTION_NAME,
  OSC_OPTION_ALLOCATOR,
  OSC_OPTION_FORMAT,
  OSC_OPTION_COUNT
} osc_option_id;

extern const osc_option_info osc_option_infos[OSC_OPTION_COUNT];

struct osc_options {
  osc_arena arena;
  const char *given[OSC_OPTION_COUNT];
  osc_query query;
  size_t limit;
  osc_progress progress;
};

/* Each takes NULL options too. */
osc_query osc_query_of(const osc_options *options);
osc_selection osc_selection_of(const osc_options *options);

#endif
