/* "auxflow plugins", and the subcommands that plugins add. Both return an exit status. */
#ifndef CLI_PLUGINS_H
#define CLI_PLUGINS_H

#include <auxflow/base.h>

int plugin_list_main(int argc, char **argv);

/* Prints a line of the main help for each subcommand. */
void plugin_print_commands(void);

/* Also true if the plugin of this name will not load, so that running it can say why. */
bool plugin_has_command(const char *name);
int plugin_command_main(int argc, char **argv);
/* "auxflow merge REPORT ...", which runs that subcommand on the parts of its shards. */
int merge_main(int argc, char **argv);

#endif
