/* TCP addresses, IPv4 and IPv6. Any thread. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#include "base/error.h"

struct address {
    struct sockaddr_storage storage;
    socklen_t size;
};

struct address_text {
    char text[56];
};

/* "HOST:PORT" or "[IPV6]:PORT". Blocks if HOST is a name. */
MUST_USE enum hr_status address_resolve(const char *text, struct address *out,
                                        struct hr_error *err);

struct address_list {
    struct address items[8];
    size_t count; /* at least 1 */
};

/* As address_resolve(), with the name's addresses in the order to try them. */
MUST_USE enum hr_status address_resolve_all(const char *text, struct address_list *out,
                                            struct hr_error *err);

/* Whether resolving `text` needs no resolver, and so cannot block. */
bool address_is_numeric(const char *text);

bool address_is_loopback(const struct address *address);
uint16_t address_port(const struct address *address);

/* "127.0.0.1:8090" or "[::1]:8090". */
struct address_text address_format(const struct address *address);

/* "127.0.0.1" or "::1". */
struct address_text address_format_host(const struct address *address);
