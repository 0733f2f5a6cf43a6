/* Prints the five slowest ops of a profile.
 *
 *   cc slowest_ops.c $(pkg-config --cflags --libs opscope) -o slowest_ops
 *   ./slowest_ops logs/
 */
#include <opscope/opscope.h>

int main(int count, char **arguments) {
  if (count != 2) {
    (void)fputs("usage: slowest_ops PROFILE\n", stderr);
    return 2;
  }
  const char *paths[] = {arguments[1]};
  osc_options *options = osc_options_new();
  osc_source *source = NULL;
  osc_report *report = NULL;
  osc_error error = {OSC_NO_MEMORY, "out of memory"};

  bool done = options && osc_options_set(options, "limit", "5", &error) == OSC_OK &&
              osc_open_for("ops", paths, 1, options, &source, &error) == OSC_OK &&
              osc_run(source, "ops", options, &report, &error) == OSC_OK &&
              osc_write(report, &(osc_style){.form = OSC_AS_TEXT}, stdout, &error) == OSC_OK;
  if (!done)
    (void)fprintf(stderr, "%s\n", error.text);

  osc_report_free(report);
  osc_close(source);
  osc_options_free(options);
  return done ? 0 : 1;
}
