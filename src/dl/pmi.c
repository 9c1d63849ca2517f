#include "dl/pmi.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "base/shape.h"
#include "base/text.h"
#include "base/units.h"

/* A value cannot contain a space, and its length is limited. So the text is sent as hex digits, in pieces, and ends
 * with this. */
#define TERMINATOR "."

struct pmi {
    /* A duplicate of PMI_FD. The original stays open, because mpiexec would otherwise kill this rank before it could
     * report an error. */
    FILE *replies;
    string_list reply; /* the words of the latest reply */
    char *store;       /* the name of the job's key-value store */
};

static const char *reply_field(const struct pmi *pmi, const char *name)
{
    const char *value = variable_get(&pmi->reply, name);
    return value ? value : "";
}

__attribute__((format(printf, 4, 5))) static bool request(struct pmi *pmi, const char *answer, struct error *err,
                                                          const char *format, ...)
{
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    strings_free(&pmi->reply);
    if (send(fileno(pmi->replies), line, strlen(line), MSG_NOSIGNAL) < 0 || !fgets(line, sizeof line, pmi->replies))
        return FAIL(err, "mpiexec did not answer with %s: %s", answer,
                    feof(pmi->replies) ? "it closed the connection"
                    : errno == EAGAIN  ? "not every rank started in time"
                                       : strerror(errno));
    split(line, " \n", &pmi->reply);
    return (streq(reply_field(pmi, "cmd"), answer) && strtol(reply_field(pmi, "rc"), NULL, 10) == 0) ||
           FAIL(err, "mpiexec answered '%.*s', but %s was expected", (int)strcspn(line, "\n"), line, answer);
}

static bool put_text(struct pmi *pmi, const char *key, const char *text, struct error *err)
{
    if (!request(pmi, "maxes", err, "cmd=get_maxes\n"))
        return false;
    long longest = strtol(reply_field(pmi, "vallen_max"), NULL, 10) - 1;
    size_t piece = (size_t)MAX(MIN(longest, 512), 1), size = 2 * strlen(text) + 1;
    AUTO_FREE char *digits = sodium_bin2hex(xcalloc(size, 1), size, (const unsigned char *)text, strlen(text));
    AUTO_FREE char *value = xformat("%s" TERMINATOR, digits);
    for (size_t index = 0; index * piece < size; index++)
        if (!request(pmi, "put_result", err, "cmd=put kvsname=%s key=%s.%zu value=%.*s\n", pmi->store, key, index,
                     (int)piece, value + index * piece))
            return false;
    return true;
}

static bool get_text(struct pmi *pmi, const char *key, char **text, struct error *err)
{
    AUTO_TEXT digits = {0};
    for (size_t index = 0; !strstr(text_string(&digits), TERMINATOR); index++) {
        if (!request(pmi, "get_result", err, "cmd=get kvsname=%s key=%s.%zu\n", pmi->store, key, index))
            return false;
        if (!*reply_field(pmi, "value"))
            return FAIL(err, "mpiexec has no value for %s.%zu", key, index);
        text_add(&digits, "%s", reply_field(pmi, "value"));
    }
    *text = xcalloc(digits.length, 1);
    return sodium_hex2bin((unsigned char *)*text, digits.length - 1, digits.data, digits.length - 1, NULL, NULL,
                          NULL) == 0 ||
           FAIL(err, "mpiexec changed the value of %s", key);
}

static bool join(struct pmi *pmi, double timeout_s, struct error *err)
{
    int64_t socket;
    struct timeval timeout = {.tv_sec = (time_t)ceil(timeout_s)};
    if (!getenv("PMI_FD") || !parse_int(getenv("PMI_FD"), &socket) || socket < 0 || socket > INT_MAX ||
        setsockopt((int)socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) != 0 ||
        fcntl((int)socket, F_SETFD, FD_CLOEXEC) != 0 ||
        !(pmi->replies = fdopen(fcntl((int)socket, F_DUPFD_CLOEXEC, 0), "r")))
        return FAIL(err, "PMI_FD does not name a connection to mpiexec");
    if (!request(pmi, "response_to_init", err, "cmd=init pmi_version=1 pmi_subversion=1\n") ||
        !request(pmi, "my_kvsname", err, "cmd=get_my_kvsname\n"))
        return false;
    pmi->store = xformat("%.256s", reply_field(pmi, "kvsname"));
    return true;
}

char *pmi_broadcast(const char *key, const char *text, double timeout_s, struct error *err)
{
    struct pmi pmi = {0};
    AUTO_FREE char *fetched = NULL;
    /* mpiexec treats a rank that ends without `finalize` as crashed. */
    bool shared = join(&pmi, timeout_s, err) && (!text || put_text(&pmi, key, text, err)) &&
                  request(&pmi, "barrier_out", err, "cmd=barrier_in\n") &&
                  (text || get_text(&pmi, key, &fetched, err)) && request(&pmi, "finalize_ack", err, "cmd=finalize\n");
    if (pmi.replies)
        fclose(pmi.replies);
    strings_free(&pmi.reply);
    free(pmi.store);
    return shared ? xstrdup(text ? text : fetched) : NULL;
}
