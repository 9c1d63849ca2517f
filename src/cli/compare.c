/* `shakedown compare`: shows what got slower, and what changed, between two saved runs. */
#include "compare/compare.h"

#include "cli/commands.h"
#include "cli/saved_run.h"
#include "cli/terminal.h"

static const char about[] =
    "Usage: shakedown compare DIR DIR [FLAGS]\n\nCompares two runs. It shows what is slower in the second run by more "
    "than noise, and which drivers,\nfirmware and settings changed. It exits with 1 for a regression or a new failure, "
    "and with 3 if the runs\ncan't be compared.";
static const char examples[] = "  shakedown compare results/accepted results/after-upgrade\n"
                               "  shakedown compare results/accepted results/after-upgrade --format markdown\n";

int command_compare(int argc, char **argv)
{
    struct error err;
    AUTO_ARGUMENTS arguments = {0};
    AUTO_RESULT before = {0}, after = {0};
    AUTO_COMPARISON comparison = {0};
    int code = terminal_parse_arguments(&arguments, FOR_COMPARE, argc, argv, about, examples);
    if (code >= 0)
        return code;
    if (arguments.operands.count != 2)
        return terminal_error("compare needs the folders of two runs, the earlier one first");
    char *const *folders = arguments.operands.at;
    if (!saved_run_read(folders[0], &before, &err) || !saved_run_read(folders[1], &after, &err))
        return terminal_error(err.message);
    if (request_start_s(&after.request) < request_start_s(&before.request))
        terminal_note(
            "the first run is newer than the second. Whatever is worse in the second run counts as a regression");
    compare_runs(&before, folders[0], &after, folders[1], &comparison);
    struct report_style style = terminal_style(stdout, NULL);
    AUTO_FREE char *text = comparison_render((enum format)arguments.format, &comparison, &style);
    return terminal_verdict(stdout, text, comparison.verdict);
}
