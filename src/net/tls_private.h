/* What a TLS context shares with its sessions. */
#pragma once

#include <openssl/ssl.h>
#include <pthread.h>

#include "net/tls.h"

struct tls_context {
    pthread_mutex_t lock; /* guards `ssl`, of which each session has a reference */
    SSL_CTX *ssl;
    bool is_client;
    char *server_name; /* to announce; NULL for an IP address */
};

/* Takes the first cause in this thread's OpenSSL error queue, and empties the queue. */
enum hr_status tls_take_error(struct hr_error *err, const char *action, const char *object);
