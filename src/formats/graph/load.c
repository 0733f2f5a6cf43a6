/* The table of model formats, and the search for a model under a path. */
#include <limits.h>

#include "base/units.h"
#include "formats/formats.h"
#include "formats/graph/fields.h"
#include "formats/graph/readers.h"

enum { MOST_NAMES_IN_WARNING = 5 };

typedef struct {
  const char *name;
  osc_model_file container;
  bool (*matches)(osc_str head);
  osc_graph_reader *read;
  const osc_schema *text_schema;
} model_format;

/* Richest first: of several models in a folder, the earliest kind is read. */
static const model_format formats[] = {
    {"SavedModel", OSC_SAVED_MODEL, osc_is_saved_model, osc_read_saved_model},
    {"text SavedModel", OSC_SAVED_MODEL, osc_is_text_saved_model, osc_read_saved_model, osc_saved_model_schema},
    {"MetaGraph", OSC_META_GRAPH, osc_is_meta_graph, osc_read_meta_graph},
    {"text MetaGraph", OSC_META_GRAPH, osc_is_text_meta_graph, osc_read_meta_graph, osc_meta_graph_schema},
    {"GraphDef", OSC_GRAPH_DEF, osc_is_graph_def, osc_read_graph_def},
    {"text GraphDef", OSC_GRAPH_DEF, osc_is_text_graph_def, osc_read_graph_def, osc_graph_def_schema},
    {"ONNX", OSC_OTHER_CONTAINER, osc_is_onnx, osc_read_onnx},
    {"TFLite", OSC_OTHER_CONTAINER, osc_is_tflite, osc_read_tflite},
    {"graph in an event file", OSC_GRAPH_IN_LOG, osc_is_event_file, osc_read_logged_graph},
};

static const model_format *format_of(osc_str head) {
  for (size_t i = 0; i < OSC_COUNT(formats); i++)
    if (formats[i].matches(head))
      return &formats[i];
  return NULL;
}

bool osc_is_model(osc_str head) {
  const model_format *format = format_of(head);
  return format && format->container != OSC_GRAPH_IN_LOG;
}

typedef struct {
  osc_arena *arena;
  osc_texts paths;
  size_t best;
  const model_format *best_format;
  int64_t best_time;
  size_t files_seen;
} search;

static bool holds_graph(search *s, const char *path) {
  osc_arena scratch = {0};
  osc_file file;
  osc_error ignored;
  osc_str content;
  bool holds = osc_file_open(&scratch, path, &file, &ignored) == OSC_OK &&
               osc_file_content(&scratch, &file, NULL, &content, &ignored) == OSC_OK &&
               osc_event_file_has_graph(content);
  osc_file_close(&file);
  osc_release_scratch(&scratch, s->arena);
  return holds;
}

/* Numbered versions and steps come in order, and that order survives copying as a file's own time does not. */
static bool is_later_version(const char *path, const char *earlier) {
  for (;; path++, earlier++) {
    path += strspn(path, "0123456789");
    earlier += strspn(earlier, "0123456789");
    if (*path != *earlier || !*path)
      return *path == *earlier;
  }
}

static bool consider(void *context, const osc_found_file *file) {
  search *s = context;
  const model_format *format = format_of(file->head);
  s->files_seen++;
  if (!format && osc_str_ends(osc_cstr(file->path), "/saved_model.pb"))
    format = formats;
  if (!format)
    return true;
  bool is_poorer = s->best_format && format > s->best_format;
  if (format->container == OSC_GRAPH_IN_LOG && (is_poorer || !holds_graph(s, file->path)))
    return true;
  if (!is_poorer && (format != s->best_format || file->status->st_mtime >= s->best_time ||
                     is_later_version(file->path, s->paths.items[s->best]))) {
    s->best = s->paths.count;
    s->best_format = format;
    s->best_time = file->status->st_mtime;
  }
  return OSC_PUSH(s->arena, &s->paths, osc_copy(s->arena, osc_cstr(file->path)).data);
}

static osc_status search_folder(osc_input *input, const char *folder, const char **path, osc_error *error) {
  search s = {.arena = &input->arena};
  const char *unreadable = osc_walk_folder(s.arena, folder, consider, &s);
  if (s.best >= s.paths.count && unreadable)
    return osc_fail(error, OSC_IO, "%s: no model found, and something could not be read: %s", folder, unreadable);
  if (s.best >= s.paths.count)
    return osc_fail(error, OSC_UNSUPPORTED,
                    "%s: no model's graph among its %zu file%s. Save one with model.export(\"folder\") or "
                    "tf.saved_model.save(model, \"folder\")",
                    folder, s.files_seen, osc_plural((int64_t)s.files_seen));
  *path = s.paths.items[s.best];
  const char *others = "";
  for (size_t i = 0, listed = 0; i < s.paths.count && listed <= MOST_NAMES_IN_WARNING; i++)
    if (i != s.best)
      others = ++listed > MOST_NAMES_IN_WARNING
                   ? osc_printf(s.arena, "%s and more", others)
                   : osc_printf(s.arena, "%s%s%s", others, *others ? ", " : "", s.paths.items[i]);
  if (*others)
    osc_input_warn(input, false, "read the model %s; also here: %s", *path, others);
  return OSC_OK;
}

static bool find_meta_graph(const char *path, char meta_path[PATH_MAX]) {
  osc_str prefix = osc_cstr(path);
  if (osc_str_ends(prefix, ".index") || osc_str_has(osc_str_after_last(prefix, "/"), ".data-"))
    prefix = osc_str_head(prefix, osc_str_find_last(prefix, "."));
  (void)snprintf(meta_path, PATH_MAX, "%.*s.meta", OSC_FMT(prefix));
  return osc_is_regular_file(meta_path);
}

static osc_status explain_unknown(const char *path, osc_str head, osc_error *error) {
  const char *cause = osc_foreign_file_cause(head);
  bool is_zip = osc_str_starts(head, "PK\x03\x04");
  if (osc_str_starts(head, "\x89HDF") || (is_zip && osc_str_has_any(head, OSC_LIST("config.json", "metadata.json"))))
    cause = "a Keras file holds layers and weights, but no graph. Export one with "
            "keras.models.load_model(path).export(\"folder\"), and give that folder";
  if (osc_str_starts(osc_str_from(head, 4), "ORTM"))
    cause = "this is in ONNX Runtime's own format; give the .onnx file that it was made from";
  if (!cause)
    cause = "this is not a model in a format that opscope reads (SavedModel, MetaGraph, GraphDef, ONNX, TFLite)";
  return osc_fail(error, OSC_UNSUPPORTED, "%s: %s", path, cause);
}

static osc_status read_content(osc_graph_read *read, const model_format *format, osc_file *file, osc_error *error) {
  osc_input *input = read->input;
  OSC_TRY(osc_file_content(&input->arena, file, &read->query->progress, &read->content, error));
  if (file->gzip_damaged)
    osc_input_warn(input, true, "%s: the gzip data is cut short or damaged, so this is partial", file->path);
  if (format->text_schema) {
    osc_writer wire = {.arena = &input->arena};
    osc_status status = osc_text_to_wire(read->content, format->text_schema, &wire, error);
    if (status == OSC_CORRUPT)
      osc_input_warn(input, true, "%s: %s, so this is partial", file->path, error->text);
    osc_error later_error;
    read->content = osc_bytes_str(&wire.bytes);
    if (status != OSC_OK)
      return status == OSC_CORRUPT && format->read(read, &later_error) == OSC_OK ? OSC_OK : status;
  }
  return format->read(read, error);
}

osc_status osc_load_model_at(osc_input *input, const char *path, const osc_query *query, osc_error *error) {
  char meta_path[PATH_MAX];
  if (osc_is_folder(path))
    OSC_TRY(search_folder(input, path, &path, error));
  osc_file *file;
  osc_status status = osc_input_open(input, path, &file, error);
  osc_str head = status == OSC_OK ? osc_file_head(&input->arena, file, OSC_HEAD_SIZE) : OSC_NO_STR;
  if (!format_of(head) && find_meta_graph(path, meta_path)) {
    status = osc_input_open(input, meta_path, &file, error);
    head = status == OSC_OK ? osc_file_head(&input->arena, file, OSC_HEAD_SIZE) : OSC_NO_STR;
  }
  OSC_TRY(status);
  const model_format *format = format_of(head);
  if (!format)
    return explain_unknown(file->path, head, error);
  osc_graph_read read = {input, query, OSC_NEW(&input->arena, osc_graph, 1)};
  if (!read.graph)
    return osc_no_memory(error);
  *read.graph = (osc_graph){file->path, format->name, format->container, .is_text = format->text_schema != NULL};
  status = read_content(&read, format, file, error);
  if (input->arena.failed)
    status = osc_no_memory(error);
  if (status == OSC_OK)
    input->graph = read.graph;
  else
    osc_add_context(error, file->path);
  return status;
}

osc_status osc_load_model(osc_input *input, const osc_query *query, osc_error *error) {
  if (input->paths.count > 1)
    return osc_fail(error, OSC_USAGE, "give one model, not both %s and %s", input->paths.items[0],
                    input->paths.items[1]);
  return osc_load_model_at(input, input->paths.items[0], query, error);
}
