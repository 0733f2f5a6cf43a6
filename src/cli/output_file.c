/* Writes a report to a file, whole or not at all, and never over an input. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"

/* A signal handler can reach nothing but a global. */
static char temporary[PATH_MAX + 16];

static void remove_and_stop(int signal_number) {
  unlink(temporary);
  (void)signal(signal_number, SIG_DFL);
  (void)raise(signal_number);
}

static bool is_input(const osc_source *source, const struct stat *output) {
  const char *path;
  struct stat input;
  for (size_t i = 0; (path = osc_source_file_at(source, i)); i++)
    if (stat(path, &input) == 0 && input.st_dev == output->st_dev && input.st_ino == output->st_ino)
      return true;
  return false;
}

static osc_status cannot_write(const char *path, osc_error *error) {
  return cli_fail(error, OSC_IO, "%s: cannot write it: %s", path, strerror(errno));
}

static osc_status write_and_close(const char *path, FILE *out, osc_report *report, const osc_style *style,
                                  osc_error *error) {
  if (!out)
    return cannot_write(path, error);
  osc_status status = osc_write(report, style, out, error);
  bool closed = fclose(out) == 0;
  return status == OSC_IO || (status == OSC_OK && !closed) ? cannot_write(path, error) : status;
}

osc_status cli_write_file(const char *path, const osc_source *source, osc_report *report, const osc_style *style,
                          osc_error *error) {
  struct stat existing;
  bool exists = stat(path, &existing) == 0;
  if (exists && is_input(source, &existing))
    return cli_fail(error, OSC_USAGE, "%s is the input; choose another name for the output", path);
  if (exists && !S_ISREG(existing.st_mode))
    return write_and_close(path, fopen(path, "w"), report, style, error);
  /* Renaming onto a link would replace the link, not the file. */
  char resolved[PATH_MAX];
  const char *target = exists && realpath(path, resolved) ? resolved : path;
  (void)snprintf(temporary, sizeof temporary, "%s.XXXXXX", target);
  int descriptor = mkstemp(temporary);
  if (descriptor < 0)
    return cannot_write(path, error);
  (void)signal(SIGINT, remove_and_stop);
  (void)signal(SIGTERM, remove_and_stop);
  mode_t mask = umask(0);
  umask(mask);
  fchmod(descriptor, exists ? existing.st_mode & 0777 : 0666 & ~mask);
  osc_status status = write_and_close(path, fdopen(descriptor, "w"), report, style, error);
  if (status == OSC_OK && rename(temporary, target) != 0)
    status = cannot_write(path, error);
  if (status != OSC_OK)
    unlink(temporary);
  return status;
}
