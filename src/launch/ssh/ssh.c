/* The SSH launcher. It runs the user's own ssh, with its config, agent and jump hosts, and keeps one connection open to
 * each node. */
#include <stdlib.h>
#include <string.h>

#include "base/shell.h"
#include "launch/copy_binary.h"
#include "launch/detached_lead_control.h"
#include "launch/launcher.h"

static const char *without_user(const char *host)
{
    const char *at = strrchr(host, '@');
    return at ? at + 1 : host;
}

/* Appends the words that run `command`, a line for a shell, on a host. `ssh_command` may be NULL. */
static void ssh_words(const char *ssh_command, const char *host, double timeout_s, const char *command,
                      string_list *words)
{
    struct error ignored; /* the plan was checked */
    AUTO_FREE char *timeout = xformat("-oConnectTimeout=%.0f", ceil(timeout_s));
    /* The user's config may hold settings for interactive logins, which would interfere with the command's stdin. */
    if (!ssh_command || !shell_split(ssh_command, words, &ignored))
        words_add(words, "ssh", "-T", "-x", "-oBatchMode=yes", timeout, "-oRemoteCommand=none",
                  "-oClearAllForwardings=yes", NULL);
    words_add(words, host, command, NULL);
}

static bool discover_hosts(const struct plan *plan, string_list *hosts, struct error *err)
{
    if (!hosts->count && !launcher_named_hosts(plan, hosts, err))
        return false;
    AUTO_SET excluded = {0};
    if (!launcher_excluded_hosts(plan, &excluded, err))
        return false;
    size_t kept = 0;
    EACH (host, hosts) {
        if (set_has(&excluded, without_user(*host)))
            free(*host);
        else
            hosts->at[kept++] = *host;
    }
    hosts->count = kept;
    if (!hosts->count)
        return FAIL(err, "--on ssh needs nodes from --hosts or --hostfile%s",
                    excluded.count ? ", and --exclude leaves none" : "");
    return launcher_take_first(plan, hosts, "hosts that were named", err);
}

static bool discover(struct launch *launch, struct error *err)
{
    struct request *request = launch->request;
    AUTO(strings_free) string_list words = {0};
    if (!discover_hosts(&request->plan, &request->nodes, err))
        return false;
    AUTO_MAP positions = {0};
    EACH (host, &request->nodes) {
        int64_t earlier = map_get(&positions, without_user(*host), -1);
        if (earlier >= 0)
            return FAIL(err, "%s and %s are the same machine; list it once", request->nodes.at[earlier], *host);
        map_put(&positions, without_user(*host), host - request->nodes.at);
    }
    ssh_words(request->plan.ssh_command, "", 1, "", &words);
    return program_exists(words.at[0]) ||
           FAIL(err, "cannot run %s to reach the nodes: there is no such program", words.at[0]);
}

static void agent_command_words(const struct launch *launch, const struct remote_agent *agent, size_t count,
                                const string_list *shell, string_list *words)
{
    AUTO_TEXT command = {0};
    text_add(&command, "exec");
    EACH (word, shell)
        shell_add_word(&command, *word);
    ssh_words(launch->request->plan.ssh_command, agent->host, launch->params.silence_s, command.data, words);
}

/* ssh exits with 255 for its own errors. Any other status comes from a node that answered. */
static const char *failure_cause(const struct connection *connection, const char *output)
{
    static const char *const login_errors[] = {"Permission denied",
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
    static const char *const network_errors[] = {
        "Connection refused", "timed out", "No route to host", "is unreachable", "Could not resolve",
        "open failed",        NULL};
    if (contains_any(output, login_errors))
        return "launch-failed";
    if (contains_any(output, network_errors) || connection->stayed_silent)
        return "node-unreachable";
    if (strstr(output, "_exchange_identification"))
        return NULL;
    return !connection->open && connection->end.status == 255 ? "node-unreachable" : "launch-failed";
}

static void start(struct launch *launch)
{
    EACH (host, &launch->request->nodes) {
        launch_add_agent(launch, without_user(*host), without_user(*host))->host = xstrdup(*host);
        replace_string(host, without_user(*host));
    }
    launch_announce_nodes(launch);
    copy_binary_and_start(launch, &(struct remote_shell){agent_command_words, failure_cause, 1, DIES_WITH_PARENT,
                                                         launch->params.silence_s + 1});
}

static bool owns(const struct detached_handle *handle)
{
    return !handle->job && handle->host && !handle->kubernetes.name;
}

static bool shell_words(const struct detached_handle *handle, const char *command, string_list *words,
                        struct error *err)
{
    if (handle->ssh_command && handle->directory)
        words_add(words, "sh", "-c", "cd \"$0\" 2>/dev/null; exec \"$@\"", handle->directory, NULL);
    ssh_words(handle->ssh_command, handle->host, handle->timeout_s, command, words);
    return true;
}

static const struct detach_ops detach_ops = {
    .owns = owns,
    .get_status = detached_lead_get_status,
    .cancel = detached_lead_cancel,
    .remove = detached_lead_remove,
    .shell_words = shell_words,
};

const struct launcher ssh_launcher = {
    .name = "ssh",
    .discover = discover,
    .start = start,
    .detach = &detach_ops,
};
