/* A control connection between two nodes: JSON messages over TCP, authenticated and encrypted with the run's secret.
 *
 * Each side sends a random nonce. The key for each direction is derived from the secret, both nonces and the listener's
 * name. So a recording cannot be replayed, and a connection that reached the wrong agent fails.
 *
 * Frames follow. Each has a length and a secretbox, whose nonce counts the frames. The first frame is empty, and proves
 * that the sender has the key. Later empty frames are heartbeats. A peer can send nothing else before that proof, and
 * the listener's owner gets no event for it until then. */
#pragma once

#include <uv.h>

#include "base/error.h"
#include "base/json.h"
#include "base/network.h"

enum { SECRET_BYTES = 32, MAX_MESSAGE_BYTES = 64 << 20 };

struct control_conn;
struct listener;

struct conn_params {
    unsigned char secret[SECRET_BYTES];
    double silence_s; /* a peer that sends nothing for this long counts as lost */
};

struct secret_text {
    char hex[2 * SECRET_BYTES + 1];
};

/* The secret in the form in which messages carry it. */
struct secret_text conn_params_secret(const struct conn_params *params);
/* The reverse. A missing secret is replaced by a random one, so that no peer can connect. */
void conn_params_set(struct conn_params *params, const char *secret_hex, double silence_s);

struct conn_events {
    void (*on_open)(void *owner, struct control_conn *conn);                     /* may be NULL */
    void (*on_message)(void *owner, struct control_conn *conn, json_t *message); /* the message is borrowed */
    /* The last event. It does not come if the owner closed the connection. An outgoing connection may get it without
     * having opened. May be NULL. */
    void (*on_closed)(void *owner, struct control_conn *conn, const char *why);
};

/* Listens as `name` on the first free port, at `address` or, for NULL, at every address. NULL with an error. */
struct listener *listener_create(uv_loop_t *loop, const struct conn_params *params, const char *name,
                                 const char *address, struct ports ports, const struct conn_events *events, void *owner,
                                 struct error *err);
int listener_port(const struct listener *listener);
/* Also closes each connection that it accepted and that was not handed over. Accepts NULL. */
void listener_destroy(struct listener *listener);

/* Connects to the listener `name` at a numeric address. The TCP connection must be made within `connect_s`. */
struct control_conn *conn_open(uv_loop_t *loop, const struct conn_params *params, const char *name, const char *address,
                               int port, double connect_s, const struct conn_events *events, void *owner);
/* Gives the connection a new owner. A listener no longer closes it then. */
void conn_hand_over(struct control_conn *conn, const struct conn_events *events, void *owner);
/* The message is borrowed. */
void conn_send(struct control_conn *conn, const json_t *message);
/* Whether the peer has sent something within about a third of `silence_s`. False for NULL. */
bool conn_is_active(const struct control_conn *conn);
/* Queued messages are still delivered if the peer reads them soon. No event follows. Accepts NULL. */
void conn_close(struct control_conn *conn);
