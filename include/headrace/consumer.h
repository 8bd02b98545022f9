/* The consumer: it follows a topic, alone or in a group, and stores how far it has come. headrace.h
 * has the rules that all functions share.
 *
 * It reads only when asked for a message that it does not have. Headrace holds that request until a
 * message arrives; Iggy's own server is asked again at an interval. The consumer carries on through
 * lost connections, rebalances, new partitions and purges. Iggy's own server announces no purge, so
 * there it can miss one, and the first messages after it, if the partition soon grows back.
 *
 * A group's member is the client, so give each consumer of one group a client of its own. */
#ifndef HEADRACE_CONSUMER_H
#define HEADRACE_CONSUMER_H

#include <headrace/cuts.h>
#include <headrace/messages.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One thread at a time may call hr_consumer_next() or hr_consumer_close(). Any thread may call the
 * rest, until it is closed. */
struct hr_consumer;

/* From when a message's offset is to be stored. */
enum hr_commit_policy {
    /* Once the next is asked for, or at hr_consumer_done(). After a crash, some may come again. */
    HR_COMMIT_PROCESSED = 0,
    /* Once it is handed out. A crash can lose that one, and repeat those before it. */
    HR_COMMIT_DELIVERED = 1,
    /* Once the first message of its reply is handed out, and then at once. A crash can lose the
     * rest of that reply. A close does only if the group has given the partition to another member
     * meanwhile, and then fails with HR_PARTITION_NOT_OWNED. */
    HR_COMMIT_POLLED = 2,
    /* Only by hr_consumer_commit() or hr_consumer_store(). */
    HR_COMMIT_MANUAL = 3,
};

struct hr_consumer_options {
    size_t struct_size;
    /* Whose offsets it reads and stores. By default it has none. */
    const struct hr_consumer_ref *consumer;
    bool no_create_group;
    bool no_join; /* the caller does, with hr_group_join() */

    bool one_partition; /* by default it reads all, or in a group those that it is given */
    uint32_t partition; /* with `one_partition`; not in a group */

    /* Where it begins in a partition that has no stored offset; by default at the oldest. With
     * `ignore_stored`, also in one that has, the first time that it is given it. */
    enum hr_poll_from from;
    bool ignore_stored;
    bool stop_at_end; /* of each partition, as it is when the consumer is given it */
    bool skip_checksums;
    uint64_t position;

    uint64_t batch_length;      /* the most messages in one reply; 1000 by default */
    uint64_t poll_interval_us;  /* while Iggy's own server has nothing; 50 ms by default; HR_ZERO */
    uint64_t retry_interval_us; /* after an error; a second by default */

    /* Unless the policy is manual, offsets are stored in the background at these times, and also
     * when a partition is taken away and at the close. */
    enum hr_commit_policy commit;
    bool commit_each_batch;      /* after the last message of each reply */
    uint64_t commit_every;       /* after every so many messages; off by default */
    uint64_t commit_interval_us; /* a second by default; HR_UNLIMITED */

    /* In place of `from` and of `stop_at_end`; see hr_consumer_seek_to_cut() and the next. If both
     * ask for the latest cut of one group, they get the same. */
    const struct hr_cut_ref *from_cut, *until_cut;
};

/* Checks that the topic exists, and creates and joins the group. Waits for the server. The client
 * must be open and logged in. */
HR_API enum hr_status hr_consumer_create(struct hr_client *client, struct hr_topic_ref topic,
                                         const struct hr_consumer_options *options,
                                         struct hr_consumer **out, struct hr_error *err);

/* Stores what the policy has made due, leaves the group and frees the consumer, whether or not that
 * succeeds. Under HR_COMMIT_PROCESSED the last message counts only after hr_consumer_done(). Inside
 * a callback it gives HR_WOULD_BLOCK and does nothing. */
HR_API enum hr_status hr_consumer_close(struct hr_consumer *consumer, struct hr_error *err);

/* The next message, in order within its partition. It is a view into a reply, and lasts until the
 * next of these calls or the close. Waits up to `timeout_us`, which may be 0, as it must in a
 * callback, or HR_UNLIMITED; then gives HR_NO_MESSAGE. With `stop_at_end` or a cut to stop at,
 * it ends in HR_END_REACHED.
 *
 * Any other error, such as a deleted topic or a server that has been away for the request timeout,
 * loses nothing: call again to try again. */
HR_API enum hr_status hr_consumer_next(struct hr_consumer *consumer, uint64_t timeout_us,
                                       const struct hr_polled_message **out, struct hr_error *err);

typedef void hr_ready_callback(void *context);

/* For event loops, after HR_NO_MESSAGE: calls back once hr_consumer_next() is worth calling again,
 * or at the close. HR_IN_USE if an earlier one has yet to call back. */
HR_API enum hr_status hr_consumer_wait_async(struct hr_consumer *consumer,
                                             hr_ready_callback *callback, void *context,
                                             struct hr_error *err);

/* Makes a waiting hr_consumer_next() give HR_CANCELLED, or else the next one that would wait. */
HR_API void hr_consumer_interrupt(struct hr_consumer *consumer);

/* Says that the message last handed out has been processed. Does not wait. */
HR_API void hr_consumer_done(struct hr_consumer *consumer);

/* Stores the offsets of all messages handed out so far, under any policy, and waits. */
HR_API enum hr_status hr_consumer_commit(struct hr_consumer *consumer, struct hr_error *err);

/* Stores this offset as the last one read, also a lower one than before, and waits. It does not
 * move the consumer. */
HR_API enum hr_status hr_consumer_store(struct hr_consumer *consumer, uint32_t partition,
                                        uint64_t offset, struct hr_error *err);

/* Makes `offset` the next to be read from one of its partitions; else HR_PARTITION_NOT_OWNED. */
HR_API enum hr_status hr_consumer_seek(struct hr_consumer *consumer, uint32_t partition,
                                       uint64_t offset, struct hr_error *err);

/* The next three wait for the server, and fail as hr_cut_locate() does. `out_epoch` may be NULL. */

/* Makes the messages after the cut the next to be read: in a group also those of other members'
 * partitions, when it is next given them. If some of them have been removed, it gives
 * HR_CUT_UNUSABLE and moves nothing. */
HR_API enum hr_status hr_consumer_seek_to_cut(struct hr_consumer *consumer, struct hr_cut_ref cut,
                                              int64_t *out_epoch, struct hr_error *err);

/* Holds back all that follows the cut, also in partitions that it is given later. Once those that
 * it has are read that far, hr_consumer_next() gives HR_END_REACHED. This replaces any earlier end,
 * so a later cut lets it go on from there. */
HR_API enum hr_status hr_consumer_stop_at_cut(struct hr_consumer *consumer, struct hr_cut_ref cut,
                                              int64_t *out_epoch, struct hr_error *err);

/* Stores the cut as the position in each partition that it has, also if that is lower than before.
 * It does not move the consumer. Where the cut is at offset 0 nothing has been read, and so the
 * stored offset is deleted. If one partition fails, the others are still stored. */
HR_API enum hr_status hr_consumer_commit_cut(struct hr_consumer *consumer, struct hr_cut_ref cut,
                                             int64_t *out_epoch, struct hr_error *err);

/* Takes away the end at which it would stop, or has stopped. Does not wait. */
HR_API void hr_consumer_read_on(struct hr_consumer *consumer);

/* The last offset of a partition that this consumer has handed out, and the last that it has stored
 * or found stored. False if there is none. */
HR_API bool hr_consumer_last_read(struct hr_consumer *consumer, uint32_t partition, uint64_t *out);
HR_API bool hr_consumer_last_stored(struct hr_consumer *consumer, uint32_t partition,
                                    uint64_t *out);

#ifdef __cplusplus
}
#endif

#endif
