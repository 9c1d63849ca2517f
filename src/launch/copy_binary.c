#include "launch/copy_binary.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "agent/framing.h"
#include "base/shell.h"
#include "launch/launcher.h"

/* sshd refuses some logins once ten are in progress, which happens on a jump host. So refused logins are retried. A
 * connection counts towards MAX_CONNECTING only for its first seconds, so that dead nodes do not hold up the others. */
enum { MAX_CONNECTING = 32, MAX_COPYING = 8, MAX_ATTEMPTS = 8 };
static const double CONNECTING_COUNTS_FOR_S = 2, RETRY_STEP_S = 0.25;

/* How many node timeouts the copy may take. The operator's uplink may be slow. */
enum { COPY_TIMEOUTS = 4 };

/* The script that starts an agent. It is one line with no single quote, backslash or exclamation mark, so that csh and
 * fish pass it on unchanged. Its arguments are:
 *   $1  the tag. It is empty under srun, where the node's name is used
 *   $2  the path of our binary
 *   $3  its SHA-256
 *   $4  its size
 *   $5  the system and architecture that it is built for
 *   $6  the node timeout
 * It first reads how many bytes follow, because srun sends the binary to every task even if only one needs it. */
static const char script[] =
    "t=${1:-$SLURMD_NODENAME}; say() { echo \"" FRAME_MARK "$t . $*\"; }; m=$(uname -sm); "
    "[ -t 0 ] && { say terminal; exit; }; "
    "[ \"$m\" = \"$5\" ] || { say machine \"$m\"; exit; }; "
    "ours() { [ \"$(sha256sum <\"$1\")\" = \"$2  -\" ]; }; p=; f=; "
    "for c in \"$([ -O \"$2\" ] && echo \"$2\")\" \"$(command -v shakedown)\"; do "
    "[ -x \"$c\" ] && ours \"$c\" $3 2>/dev/null && p=$c && break; done; "
    "[ -n \"$p\" ] || for d in \"$TMPDIR\" /tmp /var/tmp /dev/shm \"$XDG_RUNTIME_DIR\" \"$HOME\"; do "
    "[ -n \"$d\" ] && c=$(mktemp \"$d/shakedown.XXXXXX\" 2>/dev/null) || continue; "
    "exec 9<\"$c\"; chmod 700 \"$c\"; [ -x \"$c\" ] && f=/proc/self/fd/9; rm -f \"$c\"; "
    "[ -n \"$f\" ] && head -c $4 /dev/zero 2>/dev/null >$f && break; f=; done; "
    "if [ -n \"$p\" ]; then say have; elif [ -n \"$f\" ]; then say want; else say full; exit; fi; "
    "read n || { say no-input; exit; }; head -c $n 1<>${f:-/dev/null}; "
    "[ -n \"$p\" ] || [ -z \"$(command -v sha256sum)\" ] || ours $f $3 || { say damaged; exit; }; "
    "exec \"${p:-$f}\" agent \"$t\" $6";

struct startup {
    struct launch *launch;
    const struct remote_shell *remote_shell;
    const char *binary; /* it is never unmapped, because a connection may still be sending it */
    size_t bytes;
    char digest[2 * crypto_hash_sha256_BYTES + 1];
    size_t connecting, copying, ready;
    LIST(struct remote_agent *) unreachable;
};

static bool map_binary(struct startup *startup, struct error *err)
{
    struct stat status = {0};
    int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    void *bytes = file >= 0 && fstat(file, &status) == 0
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0)
                      : MAP_FAILED;
    bool mapped = bytes != MAP_FAILED ||
                  FAIL(err, "cannot read the shakedown binary to copy it to the nodes: %s", strerror(errno));
    if (file >= 0)
        close(file);
    if (!mapped)
        return false;
    unsigned char digest[crypto_hash_sha256_BYTES];
    startup->binary = bytes;
    startup->bytes = (size_t)status.st_size;
    crypto_hash_sha256(digest, bytes, startup->bytes);
    sodium_bin2hex(startup->digest, sizeof startup->digest, digest, sizeof digest);
    return true;
}

static char *own_machine(void)
{
    struct utsname own;
    uname(&own);
    return xformat("%s %s", own.sysname, own.machine);
}

void remote_agent_on_script_output(struct launch *launch, struct remote_agent *agent, const char *word)
{
    AUTO_FREE char *own = own_machine();
    if (agent->state == AGENT_CONNECTING && (streq(word, "have") || streq(word, "want"))) {
        agent->needs_binary = streq(word, "want");
        agent->state = AGENT_CONNECTED;
    } else if (starts_with(word, "machine ")) {
        AUTO_FREE char *detail = xformat("the node's architecture is %s, but this shakedown binary is built for %s",
                                         word + strlen("machine "), own);
        launch_lose_agent(launch, agent, "delivery-failed", detail);
    } else if (streq(word, "full")) {
        launch_lose_agent(launch, agent, "delivery-failed",
                          "the shakedown binary cannot be copied to the node: /tmp, /var/tmp, /dev/shm and the home "
                          "folder are each full, read-only or mounted noexec");
    } else if (starts_with(word, "terminal") || streq(word, "no-input")) {
        launch_lose_agent(
            launch, agent, "launch-failed",
            "the command that connects to the node must pass stdin through unchanged; remove -n, -t or --pty from it");
    } else if (streq(word, "damaged")) {
        launch_lose_agent(launch, agent, "delivery-failed",
                          "the shakedown binary arrived damaged (wrong SHA-256); the ssh command or the shell's "
                          "startup files on the node may be reading stdin");
    }
}

static size_t agents_for_connection(const struct startup *startup, const struct remote_agent *first)
{
    const struct launch *launch = startup->launch;
    size_t left = launch->agents.count - (size_t)(first - launch->agents.at), count = 1;
    while (!first->attempts && count < MIN(startup->remote_shell->agents_per_connection, left) &&
           !first[count].starts_connection)
        count++;
    return count;
}

static void connect_agents(struct startup *startup, struct remote_agent *first)
{
    struct launch *launch = startup->launch;
    const struct remote_shell *remote_shell = startup->remote_shell;
    size_t count = agents_for_connection(startup, first);
    AUTO(strings_free) string_list shell = {0}, words = {0};
    AUTO_FREE char *path = own_program(), *bytes = xformat("%zu", startup->bytes), *machine = own_machine(),
                   *silence = xformat("%g", launch->params.silence_s);
    words_add(&shell, "sh", "-c", script, "shakedown", count == 1 ? first->tag : "", path, startup->digest, bytes,
              machine, silence, NULL);
    remote_shell->words(launch, first, count, &shell, &words);
    connection_start(launch, first, count, &words, remote_shell->on_parent_death);
    startup->connecting++;
}

static void send_binary(struct startup *startup, struct connection *connection)
{
    struct launch *launch = startup->launch;
    struct remote_agent *first = &launch->agents.at[connection->first_agent];
    bool needed = false;
    for (struct remote_agent *agent = first; agent < first + connection->agent_count; agent++) {
        if (agent->state != AGENT_CONNECTED && agent->state != AGENT_LOST)
            return;
        needed |= agent->needs_binary;
    }
    if (needed && startup->copying >= MAX_COPYING)
        return;
    for (struct remote_agent *agent = first; agent < first + connection->agent_count; agent++) {
        agent->state = agent->state == AGENT_LOST ? AGENT_LOST : AGENT_COPYING;
        agent->since_s = launch->now_s;
    }
    child_send(connection->child, json_integer(needed ? (json_int_t)startup->bytes : 0));
    if (needed)
        child_write(connection->child, startup->binary, startup->bytes);
    connection->accepts_messages = true;
    startup->copying += needed;
}

/* Each agent gets a connection of its own, so that one node's failure does not affect the others. */
static void schedule_retry(struct startup *startup, struct connection *connection)
{
    struct launch *launch = startup->launch;
    connection_end(connection);
    for (struct remote_agent *agent = &launch->agents.at[connection->first_agent];
         agent < &launch->agents.at[connection->first_agent + connection->agent_count]; agent++) {
        if (agent->state == AGENT_LOST)
            continue;
        agent->state = AGENT_NOT_STARTED;
        agent->connection = NULL;
        agent->since_s = launch->now_s + RETRY_STEP_S * agent->attempts * randombytes_uniform(100) / 100;
    }
}

static void handle_failure(struct startup *startup, struct remote_agent *agent)
{
    struct launch *launch = startup->launch;
    struct connection *connection = agent->connection;
    if (launch_job_has_ended(launch))
        return;
    connection->stayed_silent |= connection->open && !connection->output.length;
    if (connection->open)
        text_add_item(&connection->output, "; ", "no output for %.0f s", launch->now_s - agent->since_s);
    const char *reason = connection_exit_reason(connection);
    const char *cause = connection->end.pid || connection->open
                            ? startup->remote_shell->failure_cause(connection, reason)
                            : "launch-failed";
    if (agent->state != AGENT_CONNECTING && (connection->open || !streq(cause, "node-unreachable")))
        cause = "delivery-failed";
    if (connection->agent_count > 1 ||
        (!cause && (!connection->open || connection->stayed_silent) && agent->attempts < MAX_ATTEMPTS)) {
        schedule_retry(startup, connection);
    } else if (streq(cause, "node-unreachable")) {
        *PUSH(&startup->unreachable) = agent;
        launch_lose_agent(launch, agent, NULL, NULL);
    } else {
        launch_lose_agent(launch, agent, cause ? cause : "launch-failed", reason);
    }
}

/* Takes the next step for one agent. Returns false once the agent is ready or lost. */
static bool advance(struct startup *startup, struct remote_agent *agent)
{
    struct launch *launch = startup->launch;
    double waited_s = launch->now_s - agent->since_s;
    if (agent->state == AGENT_READY || agent->state == AGENT_LOST)
        return false;
    if (agent->state == AGENT_NOT_STARTED) {
        if (waited_s >= 0 && startup->connecting < MAX_CONNECTING)
            connect_agents(startup, agent);
    } else if (!agent->connection->open ||
               (agent->state == AGENT_CONNECTING && waited_s > startup->remote_shell->timeout_s) ||
               (agent->state == AGENT_COPYING && waited_s > COPY_TIMEOUTS * launch->params.silence_s)) {
        handle_failure(startup, agent);
    } else if (agent->state == AGENT_CONNECTED) {
        send_binary(startup, agent->connection);
    }
    return true;
}

static void count_agents(struct startup *startup)
{
    const struct launch *launch = startup->launch;
    size_t step = MAX(launch->agents.count / 8, 8), was_ready = startup->ready;
    startup->connecting = startup->copying = startup->ready = 0;
    EACH (agent, &launch->agents) {
        bool fresh = launch->now_s - agent->since_s < CONNECTING_COUNTS_FOR_S,
             first = agent->connection && agent == &launch->agents.at[agent->connection->first_agent];
        startup->connecting += first && agent->state == AGENT_CONNECTING && fresh;
        startup->copying += first && agent->state == AGENT_COPYING && agent->needs_binary;
        startup->ready += agent->state == AGENT_READY;
    }
    bool all = startup->ready == launch->agents.count && startup->ready > was_ready;
    if (launch->agents.count > step && (all || startup->ready / step > was_ready / step))
        launch_progress(startup->launch, "hello: %zu of %zu nodes have started", startup->ready, launch->agents.count);
}

/* If none of several nodes answers, the fault is more likely on this machine, and no node is blamed. */
static void report_unreachable(struct startup *startup)
{
    struct launch *launch = startup->launch;
    size_t count = startup->unreachable.count;
    if (count > 2 && count == launch->agents.count) {
        AUTO_FREE char *detail =
            xformat("none of the %zu nodes can be reached from this machine. %s: %s", count, launch->agents.at->node,
                    connection_exit_reason(launch->agents.at->connection));
        launch_incident(launch, "launch-failed", NULL, detail);
        return;
    }
    EACH (agent, &startup->unreachable)
        launch_incident(launch, "node-unreachable", (*agent)->node, connection_exit_reason((*agent)->connection));
}

void copy_binary_and_start(struct launch *launch, const struct remote_shell *remote_shell)
{
    struct startup startup = {.launch = launch, .remote_shell = remote_shell};
    struct error err;
    if (!map_binary(&startup, &err))
        launch_stop(launch, END_REFUSED, "%s", err.message);
    while (!launch->stopping) {
        bool waiting = false;
        count_agents(&startup);
        EACH (agent, &launch->agents)
            waiting |= !launch->stopping && advance(&startup, agent);
        if (!waiting)
            break;
        launch_turn(launch);
    }
    report_unreachable(&startup);
    list_free(&startup.unreachable);
}
