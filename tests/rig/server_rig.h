/* A real `headrace serve --dev` of this build, on a loopback port and in a temporary directory.
 *
 * Only the test's main thread may call these: they assert, and the server is killed when the thread
 * that started it ends. A server that ends badly has its log printed and its directory kept. */
#pragma once

#include <headrace/headrace.h>
#include <sys/types.h>

#include "rig/check.h"

enum { SERVER_RIG_CLIENTS_MAX = 64 };

struct server_rig {
    char address[32]; /* 127.0.0.1:PORT, the same for every run */
    char url[64];     /* with root's login */
    uint16_t port;
    pid_t pid;                   /* 0 while it does not run */
    const char *const *settings; /* "key=value" up to a NULL, for the next start; may be NULL */
    struct hr_client *client;    /* in a SERVER_TEST: logged in as root */

    char directory[256];
    int reservation; /* a socket that keeps the port from others between runs */
    struct hr_client *clients[SERVER_RIG_CLIENTS_MAX];
    size_t client_count;
};

/* Makes the directory and chooses the port, and starts nothing. */
void server_rig_open(struct server_rig *rig);

/* Closes the rig's clients, stops the server if it runs, and removes the directory. */
void server_rig_close(struct server_rig *rig);

/* Returns once it listens. It finds the data of its earlier runs. */
void server_rig_start(struct server_rig *rig);

/* SIGTERM, on which it must exit with 0; and SIGKILL, until which it must have been alive. */
void server_rig_stop(struct server_rig *rig);
void server_rig_kill(struct server_rig *rig);

/* SIGSTOP, which has taken effect on return; and SIGCONT. */
void server_rig_freeze(struct server_rig *rig);
void server_rig_thaw(struct server_rig *rig);

/* A client that the rig closes, logged in as root unless `options`, which may be NULL, says
 * otherwise. */
struct hr_client *server_rig_connect(struct server_rig *rig,
                                     const struct hr_client_options *options);

/* A test whose `*state` is a running rig of its own. */
#define SERVER_TEST(name) \
    cmocka_unit_test_setup_teardown(name, server_rig_set_up, server_rig_tear_down)
int server_rig_set_up(void **state);
int server_rig_tear_down(void **state);
