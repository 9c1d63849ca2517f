/* `shakedown clean`: removes what earlier runs have left in a cluster. */
#include "cli/commands.h"
#include "cli/terminal.h"
#include "launch/launcher.h"

static const char about[] =
    "Usage: shakedown clean [NAME...] [FLAGS]\n\n"
    "Removes earlier runs from a Kubernetes namespace. Without names, it removes the runs whose shakedown process\n"
    "has exited, and the runs that --keep has kept. Runs that are still active, detached or made by `render` are\n"
    "only listed. Name one to remove it.";
static const char examples[] = "  shakedown clean\n"
                               "  shakedown clean shakedown-x7k2pq --namespace acceptance\n";

static bool print_line(const char *line)
{
    return terminal_print(line) == EXIT_PASS;
}

int command_clean(int argc, char **argv)
{
    struct error err;
    AUTO_ARGUMENTS arguments = {0};
    int code = terminal_parse_arguments(&arguments, FOR_CLEAN, argc, argv, about, examples);
    if (code >= 0)
        return code;
    for (const struct launcher *const *launcher = launchers; *launcher; launcher++)
        if ((*launcher)->clean && !(*launcher)->clean(&arguments.request.plan, &arguments.operands, print_line, &err))
            return terminal_error(err.message);
    return EXIT_PASS;
}
