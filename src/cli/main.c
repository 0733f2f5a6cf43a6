#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

int main(int count, char **arguments) {
  if (count < 2) {
    cli_print_help(NULL, stderr);
    return EXIT_USAGE;
  }
  cli_handle_signals();
  osc_error error = {OSC_NO_MEMORY, "out of memory"};
  cli_request request = {.paths = calloc((size_t)count, sizeof(char *)),
                         .given = calloc((size_t)count, sizeof(cli_option)),
                         .options = osc_options_new()};
  int exit_status = EXIT_SUCCESS;
  bool has_memory = request.paths && request.given && request.options;
  osc_status status = has_memory ? cli_parse(count, arguments, &request, &error) : OSC_NO_MEMORY;
  if (status == OSC_OK && request.wants_help && !request.command && request.style.form == OSC_AS_JSON)
    status = cli_print_command_table(stdout, &error);
  else if (status == OSC_OK && request.wants_help)
    cli_print_help(request.command, stdout);
  else if (status == OSC_OK && request.wants_version)
    (void)printf("opscope %s\n", osc_version());
  else if (status == OSC_OK && cli_own_command(request.command))
    status = cli_own_command(request.command)->run(&request, &exit_status, &error);
  else if (status == OSC_OK)
    status = cli_run_report(&request, &exit_status, &error);
  if (status == OSC_OK && (fflush(stdout) != 0 || ferror(stdout)))
    status = cli_fail(&error, OSC_IO, "cannot write the output: %s", strerror(errno));
  osc_options_free(request.options);
  free(request.paths);
  free(request.given);
  if (status == OSC_OK)
    return exit_status;
  (void)fprintf(stderr, "opscope: %s%s\n", error.text, status == OSC_USAGE ? " (see `opscope --help`)" : "");
  return status == OSC_USAGE ? EXIT_USAGE : EXIT_UNREADABLE;
}
