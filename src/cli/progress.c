/* A progress line on a terminal's standard error. */
#include <time.h>
#include <unistd.h>

#include "cli/cli.h"

#define FIRST_UPDATE_SECONDS 0.5
#define UPDATE_SECONDS 0.1

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void show(void *user, const char *stage, double share) {
  cli_progress *progress = user;
  if (now() < progress->next_update)
    return;
  progress->next_update = now() + UPDATE_SECONDS;
  progress->visible = true;
  (void)fprintf(stderr, "\r%s %3.0f%%\x1b[K", stage, 100 * share);
}

void cli_start_progress(cli_progress *progress, osc_options *options) {
  *progress = (cli_progress){.next_update = now() + FIRST_UPDATE_SECONDS};
  if (isatty(STDERR_FILENO))
    osc_options_on_progress(options, show, progress);
}

void cli_clear_progress(cli_progress *progress) {
  if (progress->visible)
    (void)fputs("\r\x1b[K", stderr);
  progress->visible = false;
}
