/* What the command does about signals. One that has its own use for a signal, such as `serve`, takes it over later. */
#include <signal.h>
#include <unistd.h>

#include "cli/cli.h"

/* The signal is raised again, so that a shell's loop stops too. */
static void stop(int number) {
  static const char note[] = "\nopscope: interrupted\n";
  osc_abandon_output();
  if (number == SIGINT)
    (void)!write(STDERR_FILENO, note, sizeof note - 1);
  (void)raise(number);
}

/* The write then fails, and is reported as any other. Unlike SIG_IGN, this does not pass to a program that is run. */
static void go_on(int number) {
}

static void handle_unless_ignored(int number, void (*handler)(int), unsigned flags) {
  struct sigaction earlier;
  if (sigaction(number, NULL, &earlier) == 0 && earlier.sa_handler != SIG_IGN)
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = (int)flags}, NULL);
}

void cli_handle_signals(void) {
  osc_guard_mapped_files();
  handle_unless_ignored(SIGINT, stop, SA_RESETHAND);
  handle_unless_ignored(SIGTERM, stop, SA_RESETHAND);
  handle_unless_ignored(SIGHUP, stop, SA_RESETHAND);
  handle_unless_ignored(SIGXFSZ, go_on, SA_RESTART);
}
