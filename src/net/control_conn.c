#include "net/control_conn.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

enum { NONCE_BYTES = 24, LENGTH_BYTES = 4, SEAL_BYTES = crypto_secretbox_MACBYTES, READ_BYTES = 64 << 10 };

/* Silence is counted in beats and not read from a clock, so that a process that was itself held up blames nobody. */
enum { BEATS_OF_SILENCE = 6, CLOSING_MS = 1000 };

struct direction {
    unsigned char key[crypto_secretbox_KEYBYTES], counter[crypto_secretbox_NONCEBYTES];
};

struct control_conn {
    uv_tcp_t tcp;
    uv_timer_t timer;
    uv_connect_t connecting;
    uv_shutdown_t shutdown;
    int open_handles;
    enum { CONNECTING, GREETING, PROVING, OPEN, CLOSING } state;
    bool outgoing;
    int silent_beats;

    struct conn_params terms;
    char *name;
    unsigned char nonce[NONCE_BYTES];
    struct direction in, out;
    struct text received;

    struct listener *listener; /* while it owns this wire */
    const struct conn_events *events;
    void *owner;
    char why[64];
};

struct listener {
    uv_tcp_t tcp;
    struct conn_params terms;
    char *name;
    const struct conn_events *events;
    void *owner;
    LIST(struct control_conn *) wires; /* oldest first */
    size_t most_wires;
};

void conn_params_write(const struct conn_params *terms, json_t *message)
{
    char hex[2 * SECRET_BYTES + 1];
    json_object_set_new(message, "secret", json_string(sodium_bin2hex(hex, sizeof hex, terms->secret, SECRET_BYTES)));
    json_object_set_new(message, "silence_s", json_real(terms->silence_s));
}

void conn_params_read(struct conn_params *terms, const json_t *message)
{
    const char *hex = json_get_text(message, "secret");
    randombytes_buf(terms->secret, SECRET_BYTES); /* so that a message without one opens no door */
    if (hex)
        sodium_hex2bin(terms->secret, SECRET_BYTES, hex, strlen(hex), NULL, NULL, NULL);
    terms->silence_s = json_number_value(json_object_get(message, "silence_s"));
}

static void leave_listener(struct control_conn *wire)
{
    struct listener *listener = wire->listener;
    wire->listener = NULL;
    for (size_t i = 0; listener && i < listener->wires.count; i++)
        if (listener->wires.at[i] == wire)
            memmove(listener->wires.at + i, listener->wires.at + i + 1, (--listener->wires.count - i) * sizeof(void *));
}

static void handle_closed(uv_handle_t *handle)
{
    struct control_conn *wire = handle->data;
    if (--wire->open_handles)
        return;
    if (wire->events && wire->events->on_closed)
        wire->events->on_closed(wire->owner, wire, wire->why);
    leave_listener(wire);
    text_free(&wire->received);
    free(wire->name);
    sodium_memzero(wire, sizeof *wire);
    free(wire);
}

static void drop(struct control_conn *wire, const char *why)
{
    if (uv_is_closing((uv_handle_t *)&wire->tcp))
        return;
    if (!wire->outgoing && wire->state < OPEN)
        wire->events = NULL;
    wire->state = CLOSING;
    snprintf(wire->why, sizeof wire->why, "%s", why);
    uv_close((uv_handle_t *)&wire->tcp, handle_closed);
    uv_close((uv_handle_t *)&wire->timer, handle_closed);
}

static void written(uv_write_t *request, int status)
{
    free(request); /* a failure is left to the reading side, which still has the peer's last words to deliver */
}

/* The bytes follow their request in one block. */
static unsigned char *new_block(size_t length)
{
    return (unsigned char *)xcalloc(1, sizeof(uv_write_t) + length) + sizeof(uv_write_t);
}

static void write_block(struct control_conn *wire, unsigned char *bytes, size_t length)
{
    uv_write_t *request = (uv_write_t *)bytes - 1;
    uv_buf_t buffer = uv_buf_init((char *)bytes, (unsigned)length);
    if (uv_write(request, (uv_stream_t *)&wire->tcp, &buffer, 1, written) != 0)
        free(request);
}

static void send_frame(struct control_conn *wire, const char *content, size_t length)
{
    unsigned char *frame = new_block(LENGTH_BYTES + SEAL_BYTES + length);
    uint32_t header = htonl((uint32_t)length);
    memcpy(frame, &header, LENGTH_BYTES);
    crypto_secretbox_easy(frame + LENGTH_BYTES, (const unsigned char *)content, length, wire->out.counter,
                          wire->out.key);
    sodium_increment(wire->out.counter, sizeof wire->out.counter);
    write_block(wire, frame, LENGTH_BYTES + SEAL_BYTES + length);
}

void conn_send(struct control_conn *wire, const json_t *message)
{
    AUTO_FREE char *line = json_line(message);
    if (wire->state == OPEN)
        send_frame(wire, line, strlen(line));
}

static void derive_key(const struct control_conn *wire, const unsigned char *theirs, bool from_caller,
                       unsigned char *key)
{
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, wire->terms.secret, SECRET_BYTES, crypto_secretbox_KEYBYTES);
    crypto_generichash_update(&hash, (const unsigned char *)(from_caller ? ">" : "<"), 1);
    crypto_generichash_update(&hash, wire->outgoing ? wire->nonce : theirs, NONCE_BYTES);
    crypto_generichash_update(&hash, wire->outgoing ? theirs : wire->nonce, NONCE_BYTES);
    crypto_generichash_update(&hash, (const unsigned char *)wire->name, strlen(wire->name));
    crypto_generichash_final(&hash, key, crypto_secretbox_KEYBYTES);
}

/* The listener proves the key only to a caller that has, so a stranger gets nothing to guess a secret from. */
static void take_frame(struct control_conn *wire, const char *content, size_t length)
{
    if (wire->state == PROVING) {
        if (!wire->outgoing)
            send_frame(wire, "", 0);
        wire->state = OPEN;
        if (wire->events->on_open)
            wire->events->on_open(wire->owner, wire);
    } else if (length) {
        AUTO_JSON *message = json_loadb(content, length, 0, NULL);
        if (json_is_object(message))
            wire->events->on_message(wire->owner, wire, message);
        else
            drop(wire, "it sent what is no message");
    }
}

/* Returns how many bytes it used, or 0 if it needs more. */
static size_t take(struct control_conn *wire, unsigned char *bytes, size_t available)
{
    if (wire->state == GREETING && available >= NONCE_BYTES) {
        derive_key(wire, bytes, wire->outgoing, wire->out.key);
        derive_key(wire, bytes, !wire->outgoing, wire->in.key);
        wire->state = PROVING;
        if (wire->outgoing)
            send_frame(wire, "", 0);
        return NONCE_BYTES;
    }
    if (wire->state == GREETING || wire->state == CLOSING || available < LENGTH_BYTES)
        return 0;
    uint32_t length;
    memcpy(&length, bytes, LENGTH_BYTES);
    length = ntohl(length);
    unsigned char *box = bytes + LENGTH_BYTES;
    if (length > (wire->state == OPEN ? LONGEST_WIRE_MESSAGE : 0)) {
        drop(wire, wire->state == OPEN ? "it sent a message that is too long" : "something else answers there");
    } else if (available < LENGTH_BYTES + SEAL_BYTES + length) {
        return 0;
    } else if (crypto_secretbox_open_easy(box, box, SEAL_BYTES + length, wire->in.counter, wire->in.key) != 0) {
        drop(wire, "it does not have the run's secret");
    } else {
        sodium_increment(wire->in.counter, sizeof wire->in.counter);
        take_frame(wire, (const char *)box, length);
    }
    return wire->state == CLOSING ? 0 : LENGTH_BYTES + SEAL_BYTES + length;
}

/* One serves all wires, since each read is copied at once. Allocating so large a block makes malloc tidy its heap. */
static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    static _Thread_local char bytes[READ_BYTES];
    *buffer = uv_buf_init(bytes, READ_BYTES);
}

static void received(uv_stream_t *stream, ssize_t length, const uv_buf_t *buffer)
{
    struct control_conn *wire = stream->data;
    if (length < 0)
        drop(wire, length == UV_EOF ? "the connection was closed" : uv_strerror((int)length));
    if (length <= 0 || wire->state == CLOSING)
        return;
    if (wire->state == OPEN)
        wire->silent_beats = 0;
    struct text *all = &wire->received;
    text_add_bytes(all, buffer->base, (size_t)length);
    size_t used = 0;
    for (size_t step; (step = take(wire, (unsigned char *)all->data + used, all->length - used));)
        used += step;
    if (used == all->length) {
        text_free(all);
    } else if (used) {
        memmove(all->data, all->data + used, all->length - used);
        text_truncate(all, all->length - used);
    }
}

static void beat(uv_timer_t *timer)
{
    struct control_conn *wire = timer->data;
    if (wire->state == CONNECTING || wire->state == CLOSING) {
        drop(wire, "no answer");
    } else if (++wire->silent_beats > BEATS_OF_SILENCE) {
        AUTO_FREE char *why = xformat("nothing came from it for %g s", wire->terms.silence_s);
        drop(wire, why);
    } else if (wire->state == OPEN) {
        send_frame(wire, "", 0);
    }
}

static void greet(struct control_conn *wire)
{
    uint64_t beat_ms = MAX((uint64_t)(wire->terms.silence_s * 1e3 / BEATS_OF_SILENCE), 1);
    wire->state = GREETING;
    uv_tcp_nodelay(&wire->tcp, 1);
    write_block(wire, memcpy(new_block(NONCE_BYTES), wire->nonce, NONCE_BYTES), NONCE_BYTES);
    uv_read_start((uv_stream_t *)&wire->tcp, lend_buffer, received);
    uv_timer_start(&wire->timer, beat, beat_ms, beat_ms);
}

static struct control_conn *wire_create(uv_loop_t *loop, const struct conn_params *terms, const char *name,
                                        const struct conn_events *events, void *owner)
{
    struct control_conn *wire = xcalloc(1, sizeof *wire);
    *wire = (struct control_conn){
        .open_handles = 2, .terms = *terms, .name = xstrdup(name), .events = events, .owner = owner};
    randombytes_buf(wire->nonce, NONCE_BYTES);
    uv_tcp_init(loop, &wire->tcp);
    uv_timer_init(loop, &wire->timer);
    wire->tcp.data = wire->timer.data = wire;
    return wire;
}

static int socket_address(const char *address, int port, struct sockaddr_storage *out)
{
    return strchr(address, ':') ? uv_ip6_addr(address, port, (struct sockaddr_in6 *)out)
                                : uv_ip4_addr(address, port, (struct sockaddr_in *)out);
}

static void connected(uv_connect_t *request, int status)
{
    struct control_conn *wire = request->handle->data;
    if (status != 0)
        drop(wire, uv_strerror(status));
    else if (wire->state == CONNECTING)
        greet(wire);
}

struct control_conn *conn_open(uv_loop_t *loop, const struct conn_params *terms, const char *name, const char *address,
                               int port, double connect_s, const struct conn_events *events, void *owner)
{
    struct control_conn *wire = wire_create(loop, terms, name, events, owner);
    struct sockaddr_storage target;
    wire->outgoing = true;
    uv_timer_start(&wire->timer, beat, (uint64_t)(connect_s * 1e3), 0);
    int status = socket_address(address, port, &target);
    if (status == 0)
        status = uv_tcp_connect(&wire->connecting, &wire->tcp, (struct sockaddr *)&target, connected);
    if (status != 0)
        drop(wire, uv_strerror(status));
    return wire;
}

bool conn_is_active(const struct control_conn *wire)
{
    return wire && wire->silent_beats <= BEATS_OF_SILENCE / 3;
}

void conn_hand_over(struct control_conn *wire, const struct conn_events *events, void *owner)
{
    leave_listener(wire);
    wire->events = events;
    wire->owner = owner;
}

static void shut_down(uv_shutdown_t *request, int status)
{
    if (status != 0)
        drop(request->handle->data, "");
}

/* It reads on until the peer closes too, since closing with unread bytes would reset what we have sent. */
void conn_close(struct control_conn *wire)
{
    if (!wire)
        return;
    conn_hand_over(wire, NULL, NULL);
    if (wire->state != OPEN || uv_shutdown(&wire->shutdown, (uv_stream_t *)&wire->tcp, shut_down) != 0) {
        drop(wire, "");
        return;
    }
    wire->state = CLOSING;
    uv_timer_start(&wire->timer, beat, CLOSING_MS, 0);
}

static void accepted(uv_stream_t *stream, int status)
{
    struct listener *listener = stream->data;
    if (status != 0)
        return;
    /* Strangers must not use up our descriptors. An agent that is dropped with them calls again. */
    if (listener->wires.count >= listener->most_wires)
        conn_close(listener->wires.at[0]);
    struct control_conn *wire =
        wire_create(stream->loop, &listener->terms, listener->name, listener->events, listener->owner);
    wire->listener = listener;
    *PUSH(&listener->wires) = wire;
    if (uv_accept(stream, (uv_stream_t *)&wire->tcp) == 0)
        greet(wire);
    else
        drop(wire, "");
}

/* A listening socket, or an error of libuv's. */
static int listen_at(const char *address, int port)
{
    struct sockaddr_storage place;
    int on = 1, off = 0, status = socket_address(address, port, &place);
    int descriptor = status ? -1 : socket(place.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0)
        return status ? status : -errno;
    bool six = place.ss_family == AF_INET6;
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (six)
        setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (bind(descriptor, (struct sockaddr *)&place, six ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in)) ==
            0 &&
        listen(descriptor, SOMAXCONN) == 0)
        return descriptor;
    status = -errno;
    close(descriptor);
    return status;
}

struct listener *listener_create(uv_loop_t *loop, const struct conn_params *terms, const char *name,
                                 const char *address, struct ports ports, const struct conn_events *events, void *owner,
                                 struct error *err)
{
    int descriptor = -1;
    for (int port = ports.first; descriptor < 0 && port <= ports.last; port++) {
        descriptor = listen_at(address ? address : "::", port);
        if (!address && descriptor < 0 && descriptor != UV_EADDRINUSE)
            descriptor = listen_at("0.0.0.0", port);
    }
    if (descriptor < 0) {
        error_set(err, "port-blocked", "cannot listen on a port from %d to %d: %s", ports.first, ports.last,
                  uv_strerror(descriptor));
        return NULL;
    }
    struct listener *listener = xcalloc(1, sizeof *listener);
    *listener = (struct listener){.terms = *terms,
                                  .name = xstrdup(name),
                                  .events = events,
                                  .owner = owner,
                                  .most_wires = (size_t)MIN(raise_file_limit() / 4, 8192)};
    uv_tcp_init(loop, &listener->tcp);
    listener->tcp.data = listener;
    uv_tcp_open(&listener->tcp, descriptor);
    uv_listen((uv_stream_t *)&listener->tcp, SOMAXCONN, accepted);
    return listener;
}

int listener_port(const struct listener *listener)
{
    struct sockaddr_storage place = {0};
    int length = sizeof place;
    uv_tcp_getsockname(&listener->tcp, (struct sockaddr *)&place, &length);
    return ntohs(((struct sockaddr_in *)&place)->sin_port); /* IPv6 has it in the same place */
}

static void listener_closed(uv_handle_t *handle)
{
    struct listener *listener = handle->data;
    list_free(&listener->wires);
    free(listener->name);
    free(listener);
}

void listener_destroy(struct listener *listener)
{
    if (!listener)
        return;
    while (listener->wires.count)
        conn_close(listener->wires.at[listener->wires.count - 1]);
    uv_close((uv_handle_t *)&listener->tcp, listener_closed);
}
