/* The Headrace client library. It talks to Headrace and to Apache Iggy 0.9.
 *
 * These rules hold for every function:
 *
 * Errors. A function that can fail returns an hr_status and fills in `err`, which may be NULL. Its
 * other results are written only on success. The library never prints, exits or raises a signal.
 *
 * Ownership. Arguments are borrowed for the call alone, unless the function says otherwise. A
 * handle belongs to the caller until it is given to the function that ends it, which accepts NULL.
 *
 * Structs that grow. One that begins with `struct_size` may gain fields in a later release. Set
 * that field to the struct's size and leave zero, which always means the default, in whatever you
 * do not need:
 *
 *     struct hr_topic_options options = {.struct_size = sizeof options, .partitions = 4};
 *
 * A program then runs with any newer library, and with an older one as long as it sets no field
 * that the library lacks (HR_UNSUPPORTED). NULL stands for options that are all defaults. Where a
 * uint64_t option says so, HR_ZERO asks for a true zero, and HR_UNLIMITED for no limit.
 *
 * Structs that the library makes, such as hr_topic_info, may gain fields at their end too. So never
 * allocate one for the library to fill; lists of them are linked by `next`. But a struct without
 * `struct_size` never changes if a program has to allocate it, or if it lies in an array or in
 * another struct: hr_error, hr_receipt, hr_pair and the references, for example. An enum may gain
 * values.
 *
 * Callbacks. A function named *_async either fails and never calls back, or returns HR_OK and calls
 * back exactly once: on the runtime's thread, perhaps before the function has returned, but never
 * from inside it. A callback should be brief. It may start further *_async calls, while a call that
 * would wait for that same thread fails with HR_WOULD_BLOCK. */
#ifndef HEADRACE_HEADRACE_H
#define HEADRACE_HEADRACE_H

#include <headrace/admin.h>
#include <headrace/backup.h>
#include <headrace/changes.h>
#include <headrace/checkpoints.h>
#include <headrace/client.h>
#include <headrace/consumer.h>
#include <headrace/cuts.h>
#include <headrace/kafka_groups.h>
#include <headrace/messages.h>
#include <headrace/mirror.h>
#include <headrace/producer.h>
#include <headrace/status.h>
#include <headrace/system.h>
#include <headrace/users.h>
#include <headrace/value.h>
#include <headrace/version.h>

#endif
