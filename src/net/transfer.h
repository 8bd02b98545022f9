/* What one attempt to move bytes over a socket came to, plain or under TLS. */
#pragma once

#include <stddef.h>

enum transfer_next {
    TRANSFER_GO_ON,       /* another attempt may move more */
    TRANSFER_NEEDS_READ,  /* not before the socket is readable */
    TRANSFER_NEEDS_WRITE, /* not before it is writable */
    TRANSFER_NEEDS_TIME,  /* not before a source has fetched its bytes */
    TRANSFER_ENDED,       /* the peer has finished sending */
    TRANSFER_FAILED,      /* the error is filled in */
};

struct transfer {
    size_t size; /* 0 when ended or failed */
    enum transfer_next next;
};
