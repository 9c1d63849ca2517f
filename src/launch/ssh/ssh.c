/* Nodes that the user's own ssh reaches, with its config, agent and jump hosts: one connection to each, kept open. */
#include <stdlib.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/shell.h"
#include "launch/copy_binary.h"
#include "launch/launcher.h"

static const char *without_user(const char *host)
{
    const char *at = strrchr(host, '@');
    return at ? at + 1 : host;
}

static bool discover_hosts(const struct plan *plan, string_list *hosts, struct error *err)
{
    if (!hosts->count && !launcher_named_hosts(plan, hosts, err))
        return false;
    AUTO(strings_free) string_list excluded = {0};
    if (plan->slurm.exclude && !hostlist_expand(plan->slurm.exclude, &excluded, err))
        return false;
    size_t kept = 0;
    EACH (host, hosts) {
        if (strings_have(&excluded, without_user(*host)))
            free(*host);
        else
            hosts->at[kept++] = *host;
    }
    hosts->count = kept;
    if (!hosts->count)
        return FAIL(err, "--on ssh needs the nodes, from --hosts or --hostfile%s",
                    excluded.count ? ", that --exclude leaves" : "");
    return launcher_take_first(plan, hosts, "hosts that were named", err);
}

static bool discover(struct request *request, struct error *err)
{
    AUTO(strings_free) string_list words = {0};
    if (!discover_hosts(&request->plan, &request->nodes, err))
        return false;
    AUTO_JSON *seen = json_object();
    EACH (host, &request->nodes) {
        const char *other = json_get_text(seen, without_user(*host));
        if (other)
            return FAIL(err, "%s and %s are the same machine; list it once", other, *host);
        json_object_set_new(seen, without_user(*host), json_text(*host));
    }
    ssh_words(request->plan.ssh_command, "", 1, "", &words);
    return program_exists(words.at[0]) ||
           FAIL(err, "cannot run %s, to reach the nodes: there is no such program", words.at[0]);
}

void ssh_words(const char *ssh_command, const char *host, double timeout_s, const char *command, string_list *words)
{
    struct error ignored; /* the plan was checked */
    AUTO_FREE char *timeout = xformat("-oConnectTimeout=%.0f", ceil(timeout_s));
    /* The user's config may hold settings for logins by hand, which would get in the way of a command's stdin. */
    if (!ssh_command || !shell_split(ssh_command, words, &ignored))
        words_add(words, "ssh", "-T", "-x", "-oBatchMode=yes", timeout, "-oRemoteCommand=none",
                  "-oClearAllForwardings=yes", NULL);
    words_add(words, host, command, NULL);
}

static void line_words(const struct launch *launch, const struct seat *seat, size_t seats, const string_list *shell,
                       string_list *words)
{
    AUTO_TEXT command = {0};
    text_add(&command, "exec");
    EACH (word, shell)
        shell_add_word(&command, *word);
    ssh_words(launch->request->plan.ssh_command, seat->host, launch->terms.silence_s, command.data, words);
}

/* ssh exits with 255 for its own errors, and with any other status for a node that answered. */
static const char *blame(const struct line *line, const char *last_words)
{
    static const char *const ours[] = {"Permission denied",
                                       "Host key verification failed",
                                       "Too many authentication failures",
                                       "Access denied",
                                       "Bad configuration",
                                       "bad configuration",
                                       "Bad owner or permissions",
                                       "Unable to negotiate",
                                       "password has expired",
                                       "Please login as",
                                       "Too many open files",
                                       "Can't open user config",
                                       "usage: ssh",
                                       NULL};
    static const char *const network[] = {
        "Connection refused", "timed out", "No route to host", "is unreachable", "Could not resolve",
        "open failed",        NULL};
    if (contains_any(last_words, ours))
        return "launch-failed";
    if (contains_any(last_words, network) || line->never_spoke)
        return "node-unreachable";
    if (strstr(last_words, "_exchange_identification"))
        return NULL;
    return !line->open && line->end.status == 255 ? "node-unreachable" : "launch-failed";
}

static void start(struct launch *launch)
{
    EACH (host, &launch->request->nodes) {
        launch_add_seat(launch, without_user(*host), without_user(*host))->host = xstrdup(*host);
        replace_string(host, without_user(*host));
    }
    launch_announce_nodes(launch);
    delivery_run(launch, &(struct courier){line_words, blame, 1, TETHERED, launch->terms.silence_s + 1});
}

const struct launcher ssh_launcher = {.name = "ssh", .discover = discover, .start = start};
