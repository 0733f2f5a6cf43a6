/* --follow: asks a live report for news, a few times a second. */
#include <signal.h>
#include <time.h>

#include "cli/cli.h"

enum { PAUSE_NS = 250 * 1000 * 1000 };

/* A signal handler can reach nothing but a global. */
static volatile sig_atomic_t interrupted;

static void note_interrupt(int signal_number) {
  interrupted = 1;
}

osc_status cli_follow(const cli_request *request, osc_report *report, int *exit_status, osc_error *error) {
  /* The first signal lets the current line be finished; a second one acts at once. */
  struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
  sigaction(SIGINT, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
  osc_status status = osc_write(report, &request->style, stdout, error);
  while (status == OSC_OK && !interrupted) {
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    osc_report *news;
    status = osc_follow(report, request->options, &news, error);
    if (news) {
      *exit_status |= osc_report_shows_problem(news) ? EXIT_PROBLEM : 0;
      cli_print_warnings(news);
      status = osc_write(news, &request->style, stdout, error);
    }
    osc_report_free(news);
  }
  return status;
}
