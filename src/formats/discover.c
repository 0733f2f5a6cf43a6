#include "formats/discover.h"

#include <errno.h>
#include <sys/stat.h>
#include <time.h>

#include "base/sort.h"

typedef struct {
  const char *path;
  const osc_format *format;
  osc_str folder;
  int64_t time;
  int64_t rank; /* or OSC_UNKNOWN */
  size_t run;
} candidate;

typedef struct {
  osc_arena *arena;
  OSC_VEC(candidate) found;
  size_t files_seen;
  size_t event_files;
  const char *unreadable;
} search;

static osc_str file_name(const char *path) {
  return osc_str_after_last(osc_cstr(path), "/");
}

int64_t osc_capture_time(osc_str folder, int64_t modified) {
  struct tm named = {.tm_isdst = -1};
  osc_str name = osc_str_after_last(folder, "/");
  if (name.size && strptime(name.data, "%Y_%m_%d_%H_%M_%S", &named))
    return mktime(&named);
  return modified;
}

static const osc_format *format_of(const char *path, osc_str head) {
  const osc_format *format = osc_detect_format(head, false);
  return format ? format : osc_format_by_name(path);
}

static int64_t rank_in(const osc_format *format, osc_str head) {
  return format->rank_of ? format->rank_of(head) : OSC_UNKNOWN;
}

static bool consider(void *context, const osc_found_file *file) {
  search *s = context;
  s->files_seen++;
  const osc_format *format = format_of(file->path, file->head);
  if (!format)
    return true;
  candidate found = {
      .path = osc_copy(s->arena, osc_cstr(file->path)).data, .format = format, .rank = rank_in(format, file->head)};
  found.folder = osc_str_head(osc_cstr(found.path), osc_str_find_last(osc_cstr(found.path), "/"));
  found.time = osc_capture_time(found.folder, file->status->st_mtime);
  return !s->arena->failed && OSC_PUSH(s->arena, &s->found, found);
}

static bool holds_profile(search *s, const candidate *file) {
  osc_arena scratch = {0};
  osc_file opened;
  osc_error ignored;
  osc_str content;
  bool holds = osc_file_open(&scratch, file->path, &opened, &ignored) == OSC_OK &&
               osc_file_content(&scratch, &opened, NULL, &content, &ignored) == OSC_OK &&
               file->format->holds_profile(content);
  osc_file_close(&opened);
  osc_release_scratch(&scratch, s->arena);
  return holds;
}

static int by_folder_and_format(const void *left, const void *right) {
  const candidate *a = left;
  const candidate *b = right;
  int order = osc_str_compare(a->folder, b->folder);
  order = order ? order : OSC_ORDER(a->format, b->format);
  return order ? order : osc_str_compare_natural(osc_cstr(a->path), osc_cstr(b->path));
}

/* Keeps each folder's richest format. Containers are big, so they are searched only when there is nothing else. */
static void keep_richest(search *s) {
  bool only_containers = true;
  OSC_EACH (file, &s->found)
    only_containers &= file->format->holds_profile != NULL;
  OSC_SORT(&s->found, by_folder_and_format);
  size_t kept = 0;
  OSC_EACH (file, &s->found) {
    const candidate *previous = kept ? &s->found.items[kept - 1] : NULL;
    bool poorer = previous && osc_str_equal(previous->folder, file->folder) && previous->format != file->format;
    s->event_files += file->format->holds_profile != NULL;
    /* A file that was unpacked where it lay is no second host. */
    bool is_copy = previous && osc_str_starts(osc_cstr(file->path), previous->path) &&
                   strcmp(file->path + strlen(previous->path), ".gz") == 0;
    if (!poorer && !is_copy && (!file->format->holds_profile || (only_containers && holds_profile(s, file))))
      s->found.items[kept++] = *file;
  }
  s->found.count = kept;
}

typedef struct {
  osc_names keys;
  osc_numbers counts;
} rank_tally;

/* A rank may have saved several captures. Each goes with the other ranks' of the same turn. */
static size_t earlier_captures(osc_arena *arena, rank_tally *ranks, const candidate *file) {
  size_t index = OSC_GROUP(arena, &ranks->keys, file->folder, OSC_BYTES_OF(file->rank));
  if (index == ranks->counts.count)
    OSC_PUSH(arena, &ranks->counts, 0);
  return index < ranks->counts.count ? (size_t)ranks->counts.items[index]++ : 0;
}

/* Files with equal keys make one run. Steps are numbered, so their key is the name without its digits. */
static osc_str run_key(osc_arena *arena, rank_tally *ranks, const candidate *file) {
  osc_str name = file_name(file->path);
  if (file->rank != OSC_UNKNOWN)
    return osc_cstr(osc_printf(arena, "/%zu", earlier_captures(arena, ranks, file)));
  if (file->format->siblings != OSC_FILES_ARE_STEPS)
    return file->format->siblings == OSC_FILES_ARE_HOSTS ? OSC_NO_STR : name;
  osc_bytes letters = {0};
  for (size_t i = 0; i < name.size; i++)
    if (!osc_is_digit(name.data[i]))
      OSC_PUSH(arena, &letters, name.data[i]);
  return osc_bytes_str(&letters);
}

typedef struct {
  const candidate *first;
  size_t file_count;
  int64_t time;
} run;

/* Copies of one run in another spelling (a lone .pbtxt beside a series) lose to the series. */
static int newest_first(const void *left, const void *right) {
  const run *a = left;
  const run *b = right;
  if (a->time != b->time)
    return OSC_ORDER(b->time, a->time);
  if (a->file_count != b->file_count)
    return OSC_ORDER(b->file_count, a->file_count);
  return osc_str_compare_natural(osc_cstr(b->first->path), osc_cstr(a->first->path));
}

static void choose_newest_run(search *s, osc_choice *choice) {
  osc_names keys = {0};
  rank_tally ranks = {0};
  OSC_VEC(run) runs = {0};
  OSC_EACH (file, &s->found) {
    file->run = OSC_GROUP(s->arena, &keys, file->folder, run_key(s->arena, &ranks, file));
    if (file->run == runs.count)
      OSC_PUSH(s->arena, &runs, (run){.first = file, .time = file->time});
    if (file->run >= runs.count)
      return;
    runs.items[file->run].file_count++;
    runs.items[file->run].time = OSC_MAX(runs.items[file->run].time, file->time);
  }
  if (runs.count == 0)
    return;
  OSC_SORT(&runs, newest_first);
  OSC_EACH (file, &s->found)
    if (file->run == runs.items[0].first->run)
      OSC_PUSH(s->arena, &choice->paths, file->path);
  for (size_t i = 1; i < runs.count; i++) {
    const candidate *first = runs.items[i].first;
    bool whole_folder = first->format->siblings == OSC_FILES_ARE_HOSTS;
    OSC_PUSH(s->arena, &choice->other_runs, whole_folder ? osc_copy(s->arena, first->folder).data : first->path);
  }
}

static osc_status explain_nothing_found(const search *s, const char *folder, osc_error *error) {
  if (s->unreadable)
    return osc_fail(error, OSC_IO, "%s: no profile found, and something could not be read: %s", folder, s->unreadable);
  return osc_fail(error, OSC_UNSUPPORTED,
                  "%s: no profile among its %zu file%s%s. Capture one with tf.profiler.experimental.start(logdir) "
                  "and .stop(), or with keras.callbacks.TensorBoard(logdir, profile_batch=(10, 20))",
                  folder, s->files_seen, osc_plural((int64_t)s->files_seen),
                  s->event_files ? " (its event files hold training logs only)" : "");
}

osc_status osc_choose_host(osc_input *input, const char *host, osc_choice *choice, osc_error *error) {
  osc_arena *arena = &input->arena;
  const char *chosen = NULL;
  osc_bytes names = {0};
  OSC_EACH (path, &choice->paths) {
    osc_str name = osc_host_of_file(*path);
    if (!chosen && (!host || osc_str_is(name, host) || strcmp(*path, host) == 0))
      chosen = *path;
    else
      OSC_PUSH(arena, &input->other_hosts, osc_copy(arena, name).data);
    osc_append(arena, &names, osc_cstr(osc_printf(arena, "%s%.*s", names.count ? ", " : "", OSC_FMT(name))));
  }
  if (!chosen)
    return osc_fail(error, OSC_USAGE, "there is no host '%s'; the hosts are %.*s", host,
                    OSC_FMT(osc_bytes_str(&names)));
  choice->paths.items[0] = chosen;
  choice->paths.count = 1;
  return OSC_OK;
}

static bool is_host_file(osc_input *input, const char *path) {
  osc_file *file;
  osc_error ignored;
  if (osc_input_open(input, path, &file, &ignored) != OSC_OK)
    return false;
  osc_arena scratch = {0};
  osc_str head = osc_file_head(&scratch, file, OSC_HEAD_SIZE);
  const osc_format *format = format_of(path, head);
  bool is_so = format && (format->siblings == OSC_FILES_ARE_HOSTS || rank_in(format, head) != OSC_UNKNOWN);
  osc_release_scratch(&scratch, &input->arena);
  osc_file_forget(file, file->stored);
  return is_so;
}

osc_status osc_choose_files(osc_input *input, osc_choice *choice, osc_error *error) {
  osc_arena *arena = &input->arena;
  const char *const *paths = input->paths.items;
  size_t path_count = input->paths.count;
  search s = {.arena = arena};
  for (size_t i = 0; i < path_count; i++) {
    struct stat status;
    if (stat(paths[i], &status) != 0)
      return osc_fail(error, OSC_IO, "%s: %s", paths[i], strerror(errno));
    if (!S_ISDIR(status.st_mode)) {
      OSC_PUSH(arena, &choice->paths, osc_copy(arena, osc_cstr(paths[i])).data);
      continue;
    }
    if (path_count > 1)
      return osc_fail(error, OSC_USAGE, "%s is a folder; give one folder, or the files of one run", paths[i]);
    s.unreadable = osc_walk_folder(arena, paths[i], consider, &s);
    keep_richest(&s);
    if (s.found.count == 0 && !arena->failed)
      return explain_nothing_found(&s, paths[i], error);
    choose_newest_run(&s, choice);
  }
  choice->are_hosts = choice->paths.count > 1;
  for (size_t i = 0; choice->are_hosts && i < choice->paths.count; i++)
    choice->are_hosts = is_host_file(input, choice->paths.items[i]);
  return arena->failed ? osc_no_memory(error) : OSC_OK;
}
