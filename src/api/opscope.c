/* The public API: open a source, run a report on it, write the report. */
#include <errno.h>
#include <locale.h>
#include <stdlib.h>

#include "api/commands.h"
#include "api/options.h"
#include "formats/discover.h"

enum { MOST_NAMES_IN_WARNING = 5 };

struct osc_source {
  osc_trace trace;
  osc_choice choice; /* in the trace's arena */
};

const char *osc_version(void) {
  return OSC_VERSION;
}

/* The host program's locale may have decimal commas. It is set aside for this thread alone. */
typedef struct {
  locale_t own;
  locale_t previous;
} locale_guard;

static locale_guard use_plain_numbers(void) {
  locale_t own = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  return (locale_guard){own, uselocale(own)};
}

static void restore_locale(locale_guard guard) {
  uselocale(guard.previous);
  if (guard.own)
    freelocale(guard.own);
}

osc_status osc_open(const char *const *paths, size_t path_count, const osc_options *options, osc_source **source,
                    osc_error *error) {
  *source = NULL;
  osc_source *opened = calloc(1, sizeof *opened);
  if (!opened)
    return osc_no_memory(error);
  const char *host = options ? options->given[OSC_OPTION_HOST] : NULL;
  const osc_load load = {&opened->trace, osc_query_of(options).jobs, options ? &options->progress : NULL};
  osc_status status = osc_choose_files(&opened->trace.arena, paths, path_count, host, &opened->choice, error);
  if (status == OSC_OK)
    status = osc_load_trace(&load, opened->choice.paths.items, opened->choice.paths.count, error);
  if (status == OSC_OK)
    *source = opened;
  else
    osc_close(opened);
  return status;
}

void osc_close(osc_source *source) {
  if (source)
    osc_trace_release(&source->trace);
  free(source);
}

const char *osc_source_file_at(const osc_source *source, size_t index) {
  return index < source->trace.files.count ? source->trace.files.items[index]->path : NULL;
}

static const char *list_some(osc_arena *arena, const osc_texts *names) {
  const char *list = names->items[0];
  for (size_t i = 1; i < OSC_MIN(names->count, MOST_NAMES_IN_WARNING); i++)
    list = osc_printf(arena, "%s, %s", list, names->items[i]);
  return names->count > MOST_NAMES_IN_WARNING ? osc_printf(arena, "%s and more (see `opscope info`)", list) : list;
}

static void add_source_warnings(const osc_source *source, const osc_options *options, osc_report *report) {
  const osc_choice *choice = &source->choice;
  OSC_EACH (gap, &source->trace.gaps)
    osc_warn(report, "%s", *gap);
  report->shows_problem = source->trace.damage != NULL;
  if (choice->other_runs.count)
    osc_warn(report, "read the newest run, %s; also here: %s", choice->paths.items[0],
             list_some(&report->arena, &choice->other_runs));
  if (choice->other_hosts.count && !(options && options->given[OSC_OPTION_HOST]))
    osc_warn(report, "this covers one of the run's %zu hosts, %s; --host chooses another: %s",
             choice->other_hosts.count + 1, choice->paths.items[0], list_some(&report->arena, &choice->other_hosts));
}

static osc_status fill_report(const osc_source *source, const char *name, const osc_options *options,
                              osc_report *report, osc_error *error) {
  const osc_command *command;
  OSC_TRY(osc_find_command(name, options, &command, error));
  add_source_warnings(source, options, report);
  const osc_query query = osc_query_of(options);
  const osc_analysis analysis = {&report->arena, &source->trace, &query, &source->choice.other_runs,
                                 &source->choice.other_hosts};
  osc_status status = command->run(&analysis, report, error);
  const osc_selection selection = osc_selection_of(options);
  if (report->arena.failed)
    return osc_no_memory(error);
  OSC_TRY(status);
  if (report->write_document && (selection.table || selection.sort || selection.filter || selection.limit))
    return osc_fail(error, OSC_USAGE, "%s writes a whole file, so --table, --sort, --filter and --limit do not apply",
                    name);
  OSC_TRY(osc_select(report, &selection, error));
  return report->arena.failed ? osc_no_memory(error) : OSC_OK;
}

osc_status osc_run(const osc_source *source, const char *command, const osc_options *options, osc_report **report,
                   osc_error *error) {
  *report = calloc(1, sizeof **report);
  if (!*report)
    return osc_no_memory(error);
  locale_guard locale = use_plain_numbers();
  osc_status status = fill_report(source, command, options, *report, error);
  restore_locale(locale);
  if (status != OSC_OK) {
    osc_report_free(*report);
    *report = NULL;
  }
  return status;
}

void osc_report_free(osc_report *report) {
  if (report)
    osc_arena_release(&report->arena);
  free(report);
}

bool osc_report_shows_problem(const osc_report *report) {
  return report->shows_problem;
}

bool osc_report_is_document(const osc_report *report) {
  return report->write_document != NULL;
}

const char *osc_report_warning_at(const osc_report *report, size_t index) {
  return index < report->warnings.count ? report->warnings.items[index] : NULL;
}

osc_status osc_write(osc_report *report, const osc_style *style, FILE *out, osc_error *error) {
  locale_guard locale = use_plain_numbers();
  bool complete = true;
  if (report->write_document)
    complete = report->write_document(report, out);
  else if (style->form == OSC_AS_JSON)
    osc_render_json(report, out);
  else if (style->form == OSC_AS_CSV)
    osc_render_csv(report, out);
  else
    osc_render_text(report, style, out);
  restore_locale(locale);
  if (fflush(out) != 0 || ferror(out))
    return osc_fail(error, OSC_IO, "cannot write the output: %s", strerror(errno));
  return complete && !report->arena.failed ? OSC_OK : osc_no_memory(error);
}
