#include "net/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct sockaddr_in *as_ipv4(const struct address *address)
{
    return (const struct sockaddr_in *)&address->storage;
}

static const struct sockaddr_in6 *as_ipv6(const struct address *address)
{
    return (const struct sockaddr_in6 *)&address->storage;
}

static bool is_ipv6(const struct address *address)
{
    return address->storage.ss_family == AF_INET6;
}

static bool is_port(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits > 0 && digits <= 5 && text[digits] == '\0' &&
           strtoul(text, NULL, 10) <= UINT16_MAX;
}

/* Copies the host and returns the port, or NULL if `text` has the wrong shape. */
static const char *split(const char *text, char host[static NI_MAXHOST])
{
    const char *colon = strrchr(text, ':');
    if (colon == NULL || !is_port(colon + 1))
        return NULL;
    size_t size = (size_t)(colon - text);
    if (size >= 2 && text[0] == '[' && text[size - 1] == ']') {
        text++;
        size -= 2;
    } else if (strcspn(text, ":[]") < size) {
        return NULL;
    }
    if (size == 0 || size >= NI_MAXHOST)
        return NULL;
    memcpy(host, text, size);
    host[size] = '\0';
    return colon + 1;
}

bool address_is_numeric(const char *text)
{
    char host[NI_MAXHOST];
    struct in6_addr ip;
    return split(text, host) != NULL &&
           (inet_pton(AF_INET, host, &ip) == 1 || inet_pton(AF_INET6, host, &ip) == 1);
}

enum hr_status address_resolve_all(const char *text, struct address_list *out, struct hr_error *err)
{
    char host[NI_MAXHOST];
    const char *port = split(text, host);
    if (port == NULL)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "'%s' is not HOST:PORT or [IPV6]:PORT with a port up to 65535", text);

    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    int failure = getaddrinfo(host, port, &hints, &found);
    if (failure == EAI_SYSTEM)
        return error_system(err, errno, "look up %s", host);
    if (failure != 0)
        return error_set(err, HR_NOT_FOUND, "look up %s: %s", host, gai_strerror(failure));

    *out = (struct address_list){0};
    for (struct addrinfo *at = found; at != NULL && out->count < ARRAY_LENGTH(out->items);
         at = at->ai_next) {
        struct address *address = &out->items[out->count++];
        memcpy(&address->storage, at->ai_addr, at->ai_addrlen);
        address->size = at->ai_addrlen;
    }
    freeaddrinfo(found);
    return HR_OK;
}

enum hr_status address_resolve(const char *text, struct address *out, struct hr_error *err)
{
    struct address_list list = {0};
    enum hr_status status = address_resolve_all(text, &list, err);
    if (status != HR_OK)
        return status;
    /* Of a name with both kinds, such as localhost, every client can reach the IPv4 address. */
    size_t chosen = 0;
    while (chosen < list.count && is_ipv6(&list.items[chosen]))
        chosen++;
    *out = list.items[chosen < list.count ? chosen : 0];
    return HR_OK;
}

bool address_is_loopback(const struct address *address)
{
    if (!is_ipv6(address))
        return ntohl(as_ipv4(address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    const struct in6_addr *ip = &as_ipv6(address)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(ip) ||
           (IN6_IS_ADDR_V4MAPPED(ip) && ip->s6_addr[12] == IN_LOOPBACKNET);
}

uint16_t address_port(const struct address *address)
{
    return ntohs(is_ipv6(address) ? as_ipv6(address)->sin6_port : as_ipv4(address)->sin_port);
}

struct address_text address_format_host(const struct address *address)
{
    struct address_text out = {{0}};
    if (is_ipv6(address))
        inet_ntop(AF_INET6, &as_ipv6(address)->sin6_addr, out.text, sizeof out.text);
    else
        inet_ntop(AF_INET, &as_ipv4(address)->sin_addr, out.text, sizeof out.text);
    return out;
}

struct address_text address_format(const struct address *address)
{
    struct address_text out;
    (void)snprintf(out.text, sizeof out.text, is_ipv6(address) ? "[%.45s]:%u" : "%.45s:%u",
                   address_format_host(address).text, address_port(address));
    return out;
}
