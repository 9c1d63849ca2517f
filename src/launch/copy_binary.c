#include "launch/copy_binary.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "agent/protocol.h"
#include "base/shell.h"
#include "launch/launcher.h"

/* sshd refuses some logins once ten are under way, which matters at a jump host, so those are tried again. A line that
 * stays silent soon stops counting. */
enum { CALLS_AT_ONCE = 32, LOADS_AT_ONCE = 8, MOST_ATTEMPTS = 8 };
static const double COUNTS_FOR_S = 2, RETRY_STEP_S = 0.25;

/* In times the node timeout, since the operator's uplink may be slow. */
enum { LOAD_PATIENCE = 4 };

/* One line with no single quote, backslash or bang, so that csh and fish pass it on as it is. Its arguments are the
 * tag, our own path, the digest, the size, the machine and the silence. Under srun the tag is the node's name. It reads
 * how many bytes follow, since srun sends every task what only one may need. */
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
    "read n || { say deaf; exit; }; head -c $n 1<>${f:-/dev/null}; "
    "[ -n \"$p\" ] || [ -z \"$(command -v sha256sum)\" ] || ours $f $3 || { say damaged; exit; }; "
    "exec \"${p:-$f}\" agent \"$t\" $6";

struct delivery {
    struct launch *launch;
    const struct courier *courier;
    const char *program; /* mapped for as long as we run, since a line may still be writing it */
    size_t bytes;
    char digest[2 * crypto_hash_sha256_BYTES + 1];
    size_t calling, loading, ready;
    LIST(struct seat *) unreachable;
};

static bool map_program(struct delivery *delivery, struct error *err)
{
    struct stat status = {0};
    int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    void *bytes = file >= 0 && fstat(file, &status) == 0
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0)
                      : MAP_FAILED;
    bool mapped =
        bytes != MAP_FAILED || FAIL(err, "cannot read this program, to send it to the nodes: %s", strerror(errno));
    if (file >= 0)
        close(file);
    if (!mapped)
        return false;
    unsigned char digest[crypto_hash_sha256_BYTES];
    delivery->program = bytes;
    delivery->bytes = (size_t)status.st_size;
    crypto_hash_sha256(digest, bytes, delivery->bytes);
    sodium_bin2hex(delivery->digest, sizeof delivery->digest, digest, sizeof digest);
    return true;
}

static char *own_machine(void)
{
    struct utsname own;
    uname(&own);
    return xformat("%s %s", own.sysname, own.machine);
}

void seat_hear_script(struct launch *launch, struct seat *seat, const char *word)
{
    AUTO_FREE char *own = own_machine();
    if (seat->state == SEAT_CALLING && (streq(word, "have") || streq(word, "want"))) {
        seat->needs_program = streq(word, "want");
        seat->state = SEAT_OFFERED;
    } else if (starts_with(word, "machine ")) {
        AUTO_FREE char *detail =
            xformat("its architecture is %s, and this program is built for %s", word + strlen("machine "), own);
        seat_lose(launch, seat, "delivery-failed", detail);
    } else if (streq(word, "full")) {
        seat_lose(launch, seat, "delivery-failed",
                  "none of /tmp, /var/tmp, /dev/shm and the home folder has room and allows programs");
    } else if (starts_with(word, "terminal") || streq(word, "deaf")) {
        seat_lose(launch, seat, "launch-failed",
                  "the command that reaches it must pass stdin on as it is, and so without -n, -t or --pty");
    } else if (streq(word, "damaged")) {
        seat_lose(launch, seat, "delivery-failed",
                  "the program arrived with another digest; its ssh command or its shell's startup files may be "
                  "reading stdin");
    }
}

static size_t seats_to_call(const struct delivery *delivery, const struct seat *first)
{
    const struct launch *launch = delivery->launch;
    size_t left = launch->seats.count - (size_t)(first - launch->seats.at), seats = 1;
    while (!first->attempts && seats < MIN(delivery->courier->seats_a_line, left) && !first[seats].starts_line)
        seats++;
    return seats;
}

static void call(struct delivery *delivery, struct seat *first)
{
    struct launch *launch = delivery->launch;
    const struct courier *courier = delivery->courier;
    size_t seats = seats_to_call(delivery, first);
    AUTO(strings_free) string_list shell = {0}, words = {0};
    AUTO_FREE char *path = own_program(), *bytes = xformat("%zu", delivery->bytes), *machine = own_machine(),
                   *silence = xformat("%g", launch->terms.silence_s);
    words_add(&shell, "sh", "-c", script, "shakedown", seats == 1 ? first->tag : "", path, delivery->digest, bytes,
              machine, silence, NULL);
    courier->words(launch, first, seats, &shell, &words);
    line_start(launch, first, seats, &words, courier->tether);
    delivery->calling++;
}

static void feed(struct delivery *delivery, struct line *line)
{
    struct launch *launch = delivery->launch;
    struct seat *first = &launch->seats.at[line->first_seat];
    bool needed = false;
    for (struct seat *seat = first; seat < first + line->seats; seat++) {
        if (seat->state != SEAT_OFFERED && seat->state != SEAT_OUT)
            return;
        needed |= seat->needs_program;
    }
    if (needed && delivery->loading >= LOADS_AT_ONCE)
        return;
    for (struct seat *seat = first; seat < first + line->seats; seat++) {
        seat->state = seat->state == SEAT_OUT ? SEAT_OUT : SEAT_LOADING;
        seat->since_s = launch->now_s;
    }
    child_send(line->child, json_integer(needed ? (json_int_t)delivery->bytes : 0));
    if (needed)
        child_write(line->child, delivery->program, delivery->bytes);
    line->fed = true;
    delivery->loading += needed;
}

/* Each seat gets a line of its own, so that one node's trouble stays its own. */
static void call_again(struct delivery *delivery, struct line *line)
{
    struct launch *launch = delivery->launch;
    line_end(line);
    for (struct seat *seat = &launch->seats.at[line->first_seat];
         seat < &launch->seats.at[line->first_seat + line->seats]; seat++) {
        if (seat->state == SEAT_OUT)
            continue;
        seat->state = SEAT_EMPTY;
        seat->line = NULL;
        seat->since_s = launch->now_s + RETRY_STEP_S * seat->attempts * randombytes_uniform(100) / 100;
    }
}

static void give_up(struct delivery *delivery, struct seat *seat)
{
    struct launch *launch = delivery->launch;
    struct line *line = seat->line;
    if (launch_job_has_ended(launch))
        return;
    line->never_spoke |= line->open && !line->said.length;
    if (line->open)
        text_add_item(&line->said, "; ", "nothing came from it for %.0f s", launch->now_s - seat->since_s);
    const char *words = line_last_words(line);
    const char *cause = line->end.pid || line->open ? delivery->courier->blame(line, words) : "launch-failed";
    if (seat->state != SEAT_CALLING && (line->open || !streq(cause, "node-unreachable")))
        cause = "delivery-failed";
    if (line->seats > 1 || (!cause && (!line->open || line->never_spoke) && seat->attempts < MOST_ATTEMPTS)) {
        call_again(delivery, line);
    } else if (streq(cause, "node-unreachable")) {
        *PUSH(&delivery->unreachable) = seat;
        seat_lose(launch, seat, NULL, NULL);
    } else {
        seat_lose(launch, seat, cause ? cause : "launch-failed", words);
    }
}

/* False once it is ready or out. */
static bool advance(struct delivery *delivery, struct seat *seat)
{
    struct launch *launch = delivery->launch;
    double waited_s = launch->now_s - seat->since_s;
    if (seat->state == SEAT_READY || seat->state == SEAT_OUT)
        return false;
    if (seat->state == SEAT_EMPTY) {
        if (waited_s >= 0 && delivery->calling < CALLS_AT_ONCE)
            call(delivery, seat);
    } else if (!seat->line->open || (seat->state == SEAT_CALLING && waited_s > delivery->courier->patience_s) ||
               (seat->state == SEAT_LOADING && waited_s > LOAD_PATIENCE * launch->terms.silence_s)) {
        give_up(delivery, seat);
    } else if (seat->state == SEAT_OFFERED) {
        feed(delivery, seat->line);
    }
    return true;
}

static void count_seats(struct delivery *delivery)
{
    const struct launch *launch = delivery->launch;
    size_t step = MAX(launch->seats.count / 8, 8), was_ready = delivery->ready;
    delivery->calling = delivery->loading = delivery->ready = 0;
    EACH (seat, &launch->seats) {
        bool fresh = launch->now_s - seat->since_s < COUNTS_FOR_S,
             first = seat->line && seat == &launch->seats.at[seat->line->first_seat];
        delivery->calling += first && seat->state == SEAT_CALLING && fresh;
        delivery->loading += first && seat->state == SEAT_LOADING && seat->needs_program;
        delivery->ready += seat->state == SEAT_READY;
    }
    bool all = delivery->ready == launch->seats.count && delivery->ready > was_ready;
    if (launch->seats.count > step && (all || delivery->ready / step > was_ready / step))
        launch_progress(delivery->launch, "hello: %zu of %zu nodes have started", delivery->ready, launch->seats.count);
}

/* When none of several answers, the fault is likelier at this end. */
static void name_the_unreachable(struct delivery *delivery)
{
    struct launch *launch = delivery->launch;
    size_t count = delivery->unreachable.count;
    if (count > 2 && count == launch->seats.count) {
        AUTO_FREE char *detail = xformat("none of the %zu nodes can be reached from here. %s: %s", count,
                                         launch->seats.at->node, line_last_words(launch->seats.at->line));
        launch_incident(launch, "launch-failed", NULL, detail);
        return;
    }
    EACH (seat, &delivery->unreachable)
        launch_incident(launch, "node-unreachable", (*seat)->node, line_last_words((*seat)->line));
}

void delivery_run(struct launch *launch, const struct courier *courier)
{
    struct delivery delivery = {.launch = launch, .courier = courier};
    struct error err;
    if (!map_program(&delivery, &err))
        launch_stop(launch, END_REFUSED, "%s", err.message);
    while (!launch->stopping) {
        bool waiting = false;
        count_seats(&delivery);
        EACH (seat, &launch->seats)
            waiting |= !launch->stopping && advance(&delivery, seat);
        if (!waiting)
            break;
        launch_turn(launch);
    }
    name_the_unreachable(&delivery);
    list_free(&delivery.unreachable);
}
