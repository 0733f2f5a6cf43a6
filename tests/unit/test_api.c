/* Uses the public header alone, as another program would. Runs in tests/fixtures. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "opscope/opscope.h"
#include "unit.h"

typedef struct {
  const osc_source *source;
  char *json;
} job;

static void *write_overview(void *argument) {
  job *work = argument;
  size_t size;
  FILE *out = open_memstream(&work->json, &size);
  osc_report *report = NULL;
  osc_error error;
  if (osc_run(work->source, NULL, NULL, &report, &error) == OSC_OK)
    osc_write(report, &(osc_style){.form = OSC_AS_JSON}, out, &error);
  osc_report_free(report);
  (void)fclose(out);
  return NULL;
}

static void threads_share_one_source(void **state) {
  osc_source *source;
  osc_error error;
  assert_int_equal(osc_open((const char *[]){"slow_map"}, 1, NULL, &source, &error), OSC_OK);
  assert_string_equal(osc_source_file_at(source, 0), "slow_map/host.xplane.pb.gz");
  job first = {source};
  job second = {source};
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, write_overview, &first), 0);
  write_overview(&second);
  pthread_join(thread, NULL);
  assert_non_null(strstr(first.json, "\"bottleneck\":\"input\""));
  assert_string_equal(first.json, second.json);
  free(first.json);
  free(second.json);
  osc_close(source);
}

static void errors_have_a_code_and_a_cause(void **state) {
  osc_source *source;
  osc_error error;
  assert_int_equal(osc_open((const char *[]){"absent"}, 1, NULL, &source, &error), OSC_IO);
  assert_null(source);
  assert_string_equal(error.text, "absent: No such file or directory");
  assert_int_equal(osc_open(NULL, 0, NULL, &source, &error), OSC_USAGE);
  osc_options *options = osc_options_new();
  assert_int_equal(osc_options_set(options, "limit", "many", &error), OSC_USAGE);
  assert_int_equal(osc_options_set(options, "by", "layer", &error), OSC_OK);
  assert_int_equal(osc_options_check(options, "ops", &error), OSC_OK);
  assert_int_equal(osc_options_check(options, "steps", &error), OSC_USAGE);
  osc_options_free(options);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(threads_share_one_source),
      cmocka_unit_test(errors_have_a_code_and_a_cause),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
