/* The control channel between two nodes: JSON messages over TCP, authenticated and encrypted with the run's secret.
 *
 * Each side sends a random nonce. From the secret, both nonces and the listener's name comes a key for each
 * direction, so a recording can't be played again and a connection that reached the wrong agent fails. Then come
 * frames: a length, and a secretbox whose nonce counts the frames. An empty frame proves the key, and later that the
 * sender lives. Until a peer has proved the key, its owner never hears of it, and it can send nothing but that proof.
 */
#pragma once

#include <uv.h>

#include "base/error.h"
#include "base/json.h"
#include "base/network.h"

enum { SECRET_BYTES = 32, LONGEST_WIRE_MESSAGE = 64 << 20 };

struct control_conn;
struct listener;

struct conn_params {
    unsigned char secret[SECRET_BYTES];
    double silence_s; /* after which a peer counts as gone */
};

/* As the members `secret` and `silence_s` of a message. */
void conn_params_write(const struct conn_params *terms, json_t *message);
void conn_params_read(struct conn_params *terms, const json_t *message);

struct conn_events {
    void (*on_open)(void *owner, struct control_conn *wire);                     /* may be NULL */
    void (*on_message)(void *owner, struct control_conn *wire, json_t *message); /* the message is borrowed */
    /* The last call, unless the owner closed it. An outgoing wire may get it without having opened. May be NULL. */
    void (*on_closed)(void *owner, struct control_conn *wire, const char *why);
};

/* Listens as `name` on the first free port, at `address` or, for NULL, at every address. NULL with an error. */
struct listener *listener_create(uv_loop_t *loop, const struct conn_params *terms, const char *name,
                                 const char *address, struct ports ports, const struct conn_events *events, void *owner,
                                 struct error *err);
int listener_port(const struct listener *listener);
/* Also closes each wire that it accepted and that was not handed over. Accepts NULL. */
void listener_destroy(struct listener *listener);

/* To the listener `name` at a numeric address, which must take the connection within `connect_s`. */
struct control_conn *conn_open(uv_loop_t *loop, const struct conn_params *terms, const char *name, const char *address,
                               int port, double connect_s, const struct conn_events *events, void *owner);
void conn_hand_over(struct control_conn *wire, const struct conn_events *events, void *owner);
/* The message is borrowed. */
void conn_send(struct control_conn *wire, const json_t *message);
/* Whether the peer was heard from lately, well within the terms' silence. False for NULL. */
bool conn_is_active(const struct control_conn *wire);
/* What was sent still goes out if the peer takes it soon. No event follows. Accepts NULL. */
void conn_close(struct control_conn *wire);
