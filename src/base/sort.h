/* Sorting. */
#ifndef OSC_BASE_SORT_H
#define OSC_BASE_SORT_H

#include <stdlib.h>

#include "base/arena.h"

typedef struct {
  int64_t major;
  int64_t minor;
  size_t index;
} osc_sort_key;

/* Stable and ascending. It merges the runs that are already in order, so sorted tracks laid end to end cost little. */
bool osc_sort_keys(osc_arena *arena, osc_sort_key *keys, size_t count);

#define OSC_SORT(vec, compare) \
  ((vec)->items && (vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

typedef OSC_VEC(int64_t) osc_numbers;

/* Sorts the numbers, and returns the one at `share` (0 to 1) by nearest rank; 0 if there are none. */
int64_t osc_quantile(osc_numbers *numbers, double share);

/* Sorts the numbers, and returns the middle one or the mean of the middle two; 0 if there are none. */
int64_t osc_median(osc_numbers *numbers);

#endif
