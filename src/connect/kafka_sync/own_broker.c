#include "connect/kafka_sync/own_broker.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"
#include "base/units.h"

enum { KAFKA_PORT = 9092, HOST_CAPACITY = 256, LOOPBACK_NETWORK = 127 };

struct endpoint {
    char host[HOST_CAPACITY];
    int port;
};

static bool parse(struct bytes text, struct endpoint *out)
{
    bool is_bracketed = text.size > 0 && text.data[0] == '[';
    const uint8_t *end =
        text.size > 0 ? memchr(text.data, is_bracketed ? ']' : ':', text.size) : NULL;
    size_t size = end != NULL ? (size_t)(end - text.data) + is_bracketed : text.size;
    struct bytes host =
        is_bracketed ? (struct bytes){text.data + 1, size - 2} : (struct bytes){text.data, size};
    if ((is_bracketed && end == NULL) || host.size == 0 || host.size >= sizeof out->host)
        return false;
    uint64_t port = KAFKA_PORT;
    if (size < text.size &&
        (text.data[size] != ':' ||
         !units_parse_count((struct bytes){text.data + size + 1, text.size - size - 1}, &port)))
        return false;
    (void)snprintf(out->host, sizeof out->host, "%.*s", BYTES_TEXT(host));
    out->port = (int)MIN(port, (uint64_t)UINT16_MAX);
    return port > 0 && port <= UINT16_MAX && strpbrk(out->host, " \t/@,") == NULL;
}

enum hr_status own_broker_check(const char *broker, const char *advertised, bool all,
                                struct hr_error *err)
{
    struct endpoint endpoint;
    struct bytes rest = bytes_of_text(broker);
    do { /* The text is not shown: a URL in its place may hold a password. */
        if (!parse(text_cut(&rest, ','), &endpoint))
            return error_set(err, HR_INVALID_ARGUMENT, "the broker must be HOST:PORT");
    } while (rest.size > 0);
    if (advertised != NULL && !parse(bytes_of_text(advertised), &endpoint))
        return error_set(err, HR_INVALID_ARGUMENT, "the advertised address must be HOST:PORT");
    if (advertised != NULL && all)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "an advertised address chooses one broker, so it cannot go with all");
    if (advertised == NULL && !all && strchr(broker, ',') != NULL)
        return error_set(err, HR_INVALID_ARGUMENT,
                         "with several brokers, give the advertised address of ours, or take all");
    return HR_OK;
}

/* NULL if the name is unknown. */
static struct addrinfo *look_up(const char *host)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found = NULL;
    return getaddrinfo(host, NULL, &hints, &found) == 0 ? found : NULL;
}

static struct bytes host_part(const struct sockaddr *address)
{
    const uint8_t *bytes = (const uint8_t *)address;
    if (address != NULL && address->sa_family == AF_INET)
        return (struct bytes){bytes + offsetof(struct sockaddr_in, sin_addr), 4};
    if (address != NULL && address->sa_family == AF_INET6)
        return (struct bytes){bytes + offsetof(struct sockaddr_in6, sin6_addr), 16};
    return (struct bytes){0};
}

static bool has_address(const struct addrinfo *list, const struct sockaddr *address)
{
    for (; list != NULL; list = list->ai_next)
        if (bytes_equal(host_part(list->ai_addr), host_part(address)))
            return true;
    return false;
}

static bool is_local(const struct addrinfo *list, const struct ifaddrs *interfaces)
{
    for (; interfaces != NULL; interfaces = interfaces->ifa_next)
        if (has_address(list, interfaces->ifa_addr))
            return true;
    for (; list != NULL; list = list->ai_next) {
        struct bytes host = host_part(list->ai_addr);
        if (host.size == sizeof(struct in_addr) && host.data[0] == LOOPBACK_NETWORK)
            return true;
    }
    return false;
}

struct search {
    struct endpoint sought;
    struct addrinfo *addresses; /* of that */
    struct ifaddrs *interfaces;
    bool must_be_local;
};

/* Brokers on one machine differ in their ports, or else in their addresses. */
enum likeness { UNLIKE, SAME_MACHINE, SAME_ADDRESS, SAME_NAME };

static enum likeness compare(const struct search *search, const rd_kafka_metadata_broker_t *broker)
{
    if (broker->port != search->sought.port)
        return UNLIKE;
    bool same_name = strcasecmp(broker->host, search->sought.host) == 0;
    if (same_name && !search->must_be_local)
        return SAME_NAME;
    struct addrinfo *addresses = look_up(broker->host);
    if (addresses == NULL)
        return UNLIKE;
    enum likeness likeness = search->must_be_local ? SAME_MACHINE : UNLIKE;
    for (const struct addrinfo *one = addresses; one != NULL; one = one->ai_next)
        if (has_address(search->addresses, one->ai_addr))
            likeness = same_name ? SAME_NAME : SAME_ADDRESS;
    if (search->must_be_local && !is_local(addresses, search->interfaces))
        likeness = UNLIKE;
    freeaddrinfo(addresses);
    return likeness;
}

static enum hr_status refuse(const rd_kafka_metadata_t *metadata, const struct search *search,
                             size_t matches, struct hr_error *err)
{
    char list[300] = "";
    for (int i = 0; i < metadata->broker_cnt; i++) {
        const rd_kafka_metadata_broker_t *broker = &metadata->brokers[i];
        bool is_v6 = strchr(broker->host, ':') != NULL;
        size_t used = strlen(list);
        (void)snprintf(list + used, sizeof list - used, "%s%d at %s%s%s:%d", i > 0 ? ", " : "",
                       broker->id, is_v6 ? "[" : "", broker->host, is_v6 ? "]" : "", broker->port);
    }
    const char *count = matches == 0 ? "no broker" : "more than one broker";
    if (!search->must_be_local)
        return error_set(err, HR_NOT_FOUND, "%s advertises %s:%d. The brokers are %s", count,
                         search->sought.host, search->sought.port, list);
    return error_set(err, HR_NOT_FOUND,
                     "%s advertises an address of this machine with port %d: give the advertised "
                     "address of ours, or take all. The brokers are %s",
                     count, search->sought.port, list);
}

enum hr_status own_broker_find(const rd_kafka_metadata_t *metadata, const char *broker,
                               const char *advertised, int32_t *out_id, struct hr_error *err)
{
    struct search search = {.must_be_local = advertised == NULL};
    (void)parse(bytes_of_text(advertised != NULL ? advertised : broker), &search.sought);
    if (search.must_be_local && getifaddrs(&search.interfaces) != 0)
        return error_system(err, errno, "list this machine's addresses");
    search.addresses = look_up(search.sought.host);
    enum likeness best = UNLIKE;
    size_t matches = 0;
    int32_t id = -1;
    for (int i = 0; i < metadata->broker_cnt; i++) {
        enum likeness likeness = compare(&search, &metadata->brokers[i]);
        if (likeness == UNLIKE || likeness < best)
            continue;
        matches = likeness == best ? matches + 1 : 1;
        best = likeness;
        id = metadata->brokers[i].id;
    }
    if (search.addresses != NULL)
        freeaddrinfo(search.addresses);
    if (search.interfaces != NULL)
        freeifaddrs(search.interfaces);
    if (matches != 1)
        return refuse(metadata, &search, matches, err);
    *out_id = id;
    return HR_OK;
}
