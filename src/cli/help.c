/* Help, from the library's table of commands. */
#include "cli/cli.h"

static const osc_option_info output_options[] = {
    {"json", NULL, "One JSON object with every row"},
    {"csv", NULL, "The main table as CSV"},
    {"output", "FILE", "Write to FILE; also -o"},
};

static void print_option(const osc_option_info *option, FILE *out) {
  char usage[64];
  (void)snprintf(usage, sizeof usage, "--%s %s", option->name, option->value ? option->value : "");
  (void)fprintf(out, "  %-27s%s\n", usage, option->help);
}

static void print_commands(FILE *out) {
  (void)fputs(
      "opscope shows where a model's time and memory go, and what to change.\n\n"
      "Usage: opscope [COMMAND] PATH... [OPTIONS]\n\n"
      "PATH is a profile, model, checkpoint, dataset or log, or any folder above one. With no command, opscope\n"
      "gives the natural report for it.\n\n"
      "Commands (`opscope COMMAND --help` has their own options):\n",
      out);
  const osc_command_info *command;
  for (size_t i = 0; (command = osc_command_at(i)); i++)
    (void)fprintf(out, "  %-13s%s\n", command->name, command->help);
  for (const cli_command *const *own = cli_own_commands; *own; own++)
    (void)fprintf(out, "  %-13s%s\n", (*own)->info.name, (*own)->info.help);
}

void cli_print_help(const osc_command_info *command, FILE *out) {
  if (command) {
    (void)fprintf(out, "Usage: opscope %s %s [OPTIONS]\n\n%s.\n%s", command->name, command->operands, command->help,
                  *command->options ? "\nOptions:\n" : "");
    for (const osc_option_info *const *option = command->options; *option; option++)
      print_option(*option, out);
  } else {
    print_commands(out);
  }
  if (cli_own_command(command) && !cli_own_command(command)->prints_report)
    return;
  (void)fputs("\nOptions of every report:\n", out);
  for (size_t i = 0; i < sizeof output_options / sizeof *output_options; i++)
    print_option(&output_options[i], out);
  const osc_option_info *option;
  for (size_t i = 0; (option = osc_common_option_at(i)); i++)
    print_option(option, out);
  (void)fputs("\nExit status: 0 done, 1 the report shows a problem, 2 wrong usage, 3 the input could not be read.\n",
              out);
}
