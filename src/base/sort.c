#include "base/sort.h"

#include <math.h>

static bool before(const osc_sort_key *a, const osc_sort_key *b) {
  return a->major < b->major || (a->major == b->major && a->minor < b->minor);
}

static size_t run_end(const osc_sort_key *keys, size_t from, size_t count) {
  size_t end = OSC_MIN(from + 1, count);
  while (end < count && !before(&keys[end], &keys[end - 1]))
    end++;
  return end;
}

/* Merges each pair of neighbouring runs, and returns how many runs that leaves. */
static size_t merge_pass(const osc_sort_key *from, osc_sort_key *to, size_t count) {
  size_t runs = 0;
  for (size_t out = 0; out < count; runs++) {
    size_t left = out;
    size_t middle = run_end(from, left, count);
    size_t right = middle;
    size_t end = run_end(from, middle, count);
    while (out < end) {
      bool take_right = left == middle || (right < end && before(&from[right], &from[left]));
      to[out++] = take_right ? from[right++] : from[left++];
    }
  }
  return runs;
}

bool osc_sort_keys(osc_arena *arena, osc_sort_key *keys, size_t count) {
  if (run_end(keys, 0, count) == count)
    return true;
  osc_sort_key *other = osc_resize(arena, NULL, count, sizeof *keys);
  if (!other)
    return false;
  for (;;) {
    if (merge_pass(keys, other, count) == 1) {
      memcpy(keys, other, count * sizeof *keys);
      break;
    }
    if (merge_pass(other, keys, count) == 1)
      break;
  }
  osc_free(arena, other);
  return true;
}

static int compare_numbers(const void *a, const void *b) {
  return OSC_ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

int64_t osc_quantile(osc_numbers *numbers, double share) {
  if (numbers->count == 0)
    return 0;
  OSC_SORT(numbers, compare_numbers);
  size_t rank = (size_t)ceil(share * (double)numbers->count);
  return numbers->items[rank ? rank - 1 : 0];
}

int64_t osc_median(osc_numbers *numbers) {
  int64_t lower = osc_quantile(numbers, 0.5);
  return numbers->count ? lower + (numbers->items[numbers->count / 2] - lower) / 2 : 0;
}
