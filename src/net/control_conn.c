#include "net/control_conn.h"

#include <math.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

enum { NONCE_BYTES = 24, LENGTH_BYTES = 4, MAC_BYTES = crypto_secretbox_MACBYTES, READ_BYTES = 64 << 10 };

/* Silence is counted in heartbeats and not read from a clock. So a process that was itself paused does not blame its
 * peers. */
enum { MAX_MISSED_HEARTBEATS = 6, CLOSING_MS = 1000 };

struct direction {
    unsigned char key[crypto_secretbox_KEYBYTES], counter[crypto_secretbox_NONCEBYTES];
};

struct control_conn {
    uv_tcp_t tcp;
    uv_timer_t timer;
    uv_connect_t connecting;
    uv_shutdown_t shutdown;
    int open_handles;
    enum { CONNECTING, AWAITING_NONCE, AWAITING_PROOF, OPEN, CLOSING } state;
    bool outgoing;
    int missed_heartbeats;

    struct conn_params params;
    char *name;
    unsigned char nonce[NONCE_BYTES];
    struct direction in, out;
    struct text received;

    struct listener *listener; /* set while the listener owns this connection */
    const struct conn_events *events;
    void *owner;
    char why[64];
};

struct listener {
    uv_tcp_t tcp;
    struct conn_params params;
    char *name;
    const struct conn_events *events;
    void *owner;
    LIST(struct control_conn *) conns; /* oldest first */
    size_t max_conns;
};

struct secret_text conn_params_secret(const struct conn_params *params)
{
    struct secret_text text;
    sodium_bin2hex(text.hex, sizeof text.hex, params->secret, SECRET_BYTES);
    return text;
}

void conn_params_set(struct conn_params *params, const char *secret_hex, double silence_s)
{
    randombytes_buf(params->secret, SECRET_BYTES);
    if (secret_hex)
        sodium_hex2bin(params->secret, SECRET_BYTES, secret_hex, strlen(secret_hex), NULL, NULL, NULL);
    params->silence_s = fmax(silence_s, 0);
}

static void leave_listener(struct control_conn *conn)
{
    struct listener *listener = conn->listener;
    conn->listener = NULL;
    for (size_t i = 0; listener && i < listener->conns.count; i++)
        if (listener->conns.at[i] == conn)
            memmove(listener->conns.at + i, listener->conns.at + i + 1, (--listener->conns.count - i) * sizeof(void *));
}

static void handle_closed(uv_handle_t *handle)
{
    struct control_conn *conn = handle->data;
    if (--conn->open_handles)
        return;
    if (conn->events && conn->events->on_closed)
        conn->events->on_closed(conn->owner, conn, conn->why);
    leave_listener(conn);
    text_free(&conn->received);
    free(conn->name);
    sodium_memzero(conn, sizeof *conn);
    free(conn);
}

static void drop(struct control_conn *conn, const char *why)
{
    if (uv_is_closing((uv_handle_t *)&conn->tcp))
        return;
    if (!conn->outgoing && conn->state < OPEN)
        conn->events = NULL;
    conn->state = CLOSING;
    snprintf(conn->why, sizeof conn->why, "%s", why);
    uv_close((uv_handle_t *)&conn->tcp, handle_closed);
    uv_close((uv_handle_t *)&conn->timer, handle_closed);
}

static void written(uv_write_t *request, int status)
{
    free(request); /* the reading side reports a failure, after it has delivered the peer's last messages */
}

/* Allocates a write request and, behind it, the bytes that it will send. Returns the bytes. */
static unsigned char *new_block(size_t length)
{
    return (unsigned char *)xcalloc(1, sizeof(uv_write_t) + length) + sizeof(uv_write_t);
}

static void write_block(struct control_conn *conn, unsigned char *bytes, size_t length)
{
    uv_write_t *request = (uv_write_t *)bytes - 1;
    uv_buf_t buffer = uv_buf_init((char *)bytes, (unsigned)length);
    if (uv_write(request, (uv_stream_t *)&conn->tcp, &buffer, 1, written) != 0)
        free(request);
}

static void send_frame(struct control_conn *conn, const char *content, size_t length)
{
    unsigned char *frame = new_block(LENGTH_BYTES + MAC_BYTES + length);
    uint32_t header = htonl((uint32_t)length);
    memcpy(frame, &header, LENGTH_BYTES);
    crypto_secretbox_easy(frame + LENGTH_BYTES, (const unsigned char *)content, length, conn->out.counter,
                          conn->out.key);
    sodium_increment(conn->out.counter, sizeof conn->out.counter);
    write_block(conn, frame, LENGTH_BYTES + MAC_BYTES + length);
}

void conn_send(struct control_conn *conn, const json_t *message)
{
    AUTO_FREE char *line = json_line(message);
    if (conn->state == OPEN)
        send_frame(conn, line, strlen(line));
}

static void derive_key(const struct control_conn *conn, const unsigned char *theirs, bool from_client,
                       unsigned char *key)
{
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, conn->params.secret, SECRET_BYTES, crypto_secretbox_KEYBYTES);
    crypto_generichash_update(&hash, (const unsigned char *)(from_client ? ">" : "<"), 1);
    crypto_generichash_update(&hash, conn->outgoing ? conn->nonce : theirs, NONCE_BYTES);
    crypto_generichash_update(&hash, conn->outgoing ? theirs : conn->nonce, NONCE_BYTES);
    crypto_generichash_update(&hash, (const unsigned char *)conn->name, strlen(conn->name));
    crypto_generichash_final(&hash, key, crypto_secretbox_KEYBYTES);
}

/* The listener sends its proof only after it has checked that of the client. So a client without the secret gets
 * nothing to guess it from. */
static void on_frame(struct control_conn *conn, const char *content, size_t length)
{
    if (conn->state == AWAITING_PROOF) {
        if (!conn->outgoing)
            send_frame(conn, "", 0);
        conn->state = OPEN;
        if (conn->events->on_open)
            conn->events->on_open(conn->owner, conn);
    } else if (length) {
        AUTO_JSON *message = json_loadb(content, length, 0, NULL);
        if (json_is_object(message))
            conn->events->on_message(conn->owner, conn, message);
        else
            drop(conn, "the peer sent data that is not a message");
    }
}

/* Returns how many bytes it used, or 0 if it needs more. */
static size_t parse_input(struct control_conn *conn, unsigned char *bytes, size_t available)
{
    if (conn->state == AWAITING_NONCE && available >= NONCE_BYTES) {
        derive_key(conn, bytes, conn->outgoing, conn->out.key);
        derive_key(conn, bytes, !conn->outgoing, conn->in.key);
        conn->state = AWAITING_PROOF;
        if (conn->outgoing)
            send_frame(conn, "", 0);
        return NONCE_BYTES;
    }
    if (conn->state == AWAITING_NONCE || conn->state == CLOSING || available < LENGTH_BYTES)
        return 0;
    uint32_t length;
    memcpy(&length, bytes, LENGTH_BYTES);
    length = ntohl(length);
    unsigned char *box = bytes + LENGTH_BYTES;
    if (length > (conn->state == OPEN ? MAX_MESSAGE_BYTES : 0)) {
        drop(conn,
             conn->state == OPEN ? "the peer sent a message that is too long" : "another program answers on that port");
    } else if (available < LENGTH_BYTES + MAC_BYTES + length) {
        return 0;
    } else if (crypto_secretbox_open_easy(box, box, MAC_BYTES + length, conn->in.counter, conn->in.key) != 0) {
        drop(conn, "the peer does not have this run's secret");
    } else {
        sodium_increment(conn->in.counter, sizeof conn->in.counter);
        on_frame(conn, (const char *)box, length);
    }
    return conn->state == CLOSING ? 0 : LENGTH_BYTES + MAC_BYTES + length;
}

/* All connections share one buffer, because each read is copied at once. Allocating so large a block for each read
 * would make malloc consolidate its heap. */
static void provide_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    static _Thread_local char bytes[READ_BYTES];
    *buffer = uv_buf_init(bytes, READ_BYTES);
}

static void received(uv_stream_t *stream, ssize_t length, const uv_buf_t *buffer)
{
    struct control_conn *conn = stream->data;
    if (length < 0)
        drop(conn, length == UV_EOF ? "the connection was closed" : uv_strerror((int)length));
    if (length <= 0 || conn->state == CLOSING)
        return;
    if (conn->state == OPEN)
        conn->missed_heartbeats = 0;
    struct text *all = &conn->received;
    text_add_bytes(all, buffer->base, (size_t)length);
    size_t used = 0;
    for (size_t step; (step = parse_input(conn, (unsigned char *)all->data + used, all->length - used));)
        used += step;
    if (used == all->length) {
        text_free(all);
    } else if (used) {
        memmove(all->data, all->data + used, all->length - used);
        text_truncate(all, all->length - used);
    }
}

static void on_timer(uv_timer_t *timer)
{
    struct control_conn *conn = timer->data;
    if (conn->state == CONNECTING || conn->state == CLOSING) {
        drop(conn, "no answer");
    } else if (++conn->missed_heartbeats > MAX_MISSED_HEARTBEATS) {
        AUTO_FREE char *why = xformat("no data arrived for %g s", conn->params.silence_s);
        drop(conn, why);
    } else if (conn->state == OPEN) {
        send_frame(conn, "", 0);
    }
}

static void start_handshake(struct control_conn *conn)
{
    uint64_t heartbeat_ms = MAX((uint64_t)(conn->params.silence_s * 1e3 / MAX_MISSED_HEARTBEATS), 1);
    conn->state = AWAITING_NONCE;
    uv_tcp_nodelay(&conn->tcp, 1);
    write_block(conn, memcpy(new_block(NONCE_BYTES), conn->nonce, NONCE_BYTES), NONCE_BYTES);
    uv_read_start((uv_stream_t *)&conn->tcp, provide_buffer, received);
    uv_timer_start(&conn->timer, on_timer, heartbeat_ms, heartbeat_ms);
}

static struct control_conn *conn_create(uv_loop_t *loop, const struct conn_params *params, const char *name,
                                        const struct conn_events *events, void *owner)
{
    struct control_conn *conn = xcalloc(1, sizeof *conn);
    *conn = (struct control_conn){
        .open_handles = 2, .params = *params, .name = xstrdup(name), .events = events, .owner = owner};
    randombytes_buf(conn->nonce, NONCE_BYTES);
    uv_tcp_init(loop, &conn->tcp);
    uv_timer_init(loop, &conn->timer);
    conn->tcp.data = conn->timer.data = conn;
    return conn;
}

static int socket_address(const char *address, int port, struct sockaddr_storage *out)
{
    return strchr(address, ':') ? uv_ip6_addr(address, port, (struct sockaddr_in6 *)out)
                                : uv_ip4_addr(address, port, (struct sockaddr_in *)out);
}

static void connected(uv_connect_t *request, int status)
{
    struct control_conn *conn = request->handle->data;
    if (status != 0)
        drop(conn, uv_strerror(status));
    else if (conn->state == CONNECTING)
        start_handshake(conn);
}

struct control_conn *conn_open(uv_loop_t *loop, const struct conn_params *params, const char *name, const char *address,
                               int port, double connect_s, const struct conn_events *events, void *owner)
{
    struct control_conn *conn = conn_create(loop, params, name, events, owner);
    struct sockaddr_storage target;
    conn->outgoing = true;
    uv_timer_start(&conn->timer, on_timer, (uint64_t)(connect_s * 1e3), 0);
    int status = socket_address(address, port, &target);
    if (status == 0)
        status = uv_tcp_connect(&conn->connecting, &conn->tcp, (struct sockaddr *)&target, connected);
    if (status != 0)
        drop(conn, uv_strerror(status));
    return conn;
}

bool conn_is_active(const struct control_conn *conn)
{
    return conn && conn->missed_heartbeats <= MAX_MISSED_HEARTBEATS / 3;
}

void conn_hand_over(struct control_conn *conn, const struct conn_events *events, void *owner)
{
    leave_listener(conn);
    conn->events = events;
    conn->owner = owner;
}

static void shut_down(uv_shutdown_t *request, int status)
{
    if (status != 0)
        drop(request->handle->data, "");
}

/* It keeps reading until the peer closes too. Closing with unread bytes would send a reset, and the peer could lose our
 * last messages. */
void conn_close(struct control_conn *conn)
{
    if (!conn)
        return;
    conn_hand_over(conn, NULL, NULL);
    if (conn->state != OPEN || uv_shutdown(&conn->shutdown, (uv_stream_t *)&conn->tcp, shut_down) != 0) {
        drop(conn, "");
        return;
    }
    conn->state = CLOSING;
    uv_timer_start(&conn->timer, on_timer, CLOSING_MS, 0);
}

static void accepted(uv_stream_t *stream, int status)
{
    struct listener *listener = stream->data;
    if (status != 0)
        return;
    /* Unknown clients must not use up our descriptors. If a real agent is dropped here, it connects again. */
    if (listener->conns.count >= listener->max_conns)
        conn_close(listener->conns.at[0]);
    struct control_conn *conn =
        conn_create(stream->loop, &listener->params, listener->name, listener->events, listener->owner);
    conn->listener = listener;
    *PUSH(&listener->conns) = conn;
    if (uv_accept(stream, (uv_stream_t *)&conn->tcp) == 0)
        start_handshake(conn);
    else
        drop(conn, "");
}

/* Returns a listening socket, or a negative libuv error. */
static int listen_at(const char *address, int port)
{
    struct sockaddr_storage local;
    int on = 1, off = 0, status = socket_address(address, port, &local);
    int descriptor = status ? -1 : socket(local.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0)
        return status ? status : -errno;
    bool is_ipv6 = local.ss_family == AF_INET6;
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (is_ipv6)
        setsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (bind(descriptor, (struct sockaddr *)&local,
             is_ipv6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in)) == 0 &&
        listen(descriptor, SOMAXCONN) == 0)
        return descriptor;
    status = -errno;
    close(descriptor);
    return status;
}

struct listener *listener_create(uv_loop_t *loop, const struct conn_params *params, const char *name,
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
        error_set(err, "port-blocked", "cannot listen on any port from %d to %d: %s", ports.first, ports.last,
                  uv_strerror(descriptor));
        return NULL;
    }
    struct listener *listener = xcalloc(1, sizeof *listener);
    *listener = (struct listener){.params = *params,
                                  .name = xstrdup(name),
                                  .events = events,
                                  .owner = owner,
                                  .max_conns = (size_t)MIN(raise_file_limit() / 4, 8192)};
    uv_tcp_init(loop, &listener->tcp);
    listener->tcp.data = listener;
    uv_tcp_open(&listener->tcp, descriptor);
    uv_listen((uv_stream_t *)&listener->tcp, SOMAXCONN, accepted);
    return listener;
}

int listener_port(const struct listener *listener)
{
    struct sockaddr_storage local = {0};
    int length = sizeof local;
    uv_tcp_getsockname(&listener->tcp, (struct sockaddr *)&local, &length);
    return ntohs(((struct sockaddr_in *)&local)->sin_port); /* sockaddr_in6 has the port at the same offset */
}

static void listener_closed(uv_handle_t *handle)
{
    struct listener *listener = handle->data;
    list_free(&listener->conns);
    free(listener->name);
    free(listener);
}

void listener_destroy(struct listener *listener)
{
    if (!listener)
        return;
    while (listener->conns.count)
        conn_close(listener->conns.at[listener->conns.count - 1]);
    uv_close((uv_handle_t *)&listener->tcp, listener_closed);
}
