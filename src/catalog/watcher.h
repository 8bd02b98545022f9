/* How the layer above follows the catalog. Its functions are called on the catalog's thread, while
 * readers are kept out, and must not block. */
#pragma once

#include "catalog/state.h"

struct catalog_watcher {
    void (*partition_added)(struct catalog_watcher *watcher, struct topic *topic, uint32_t id);
    /* A purge is a removal and an addition. */
    void (*partition_removed)(struct catalog_watcher *watcher, struct topic *topic, uint32_t id);
    void (*group_removed)(struct catalog_watcher *watcher, const struct group *group);
    /* The topic, its partitions or one of its groups is about to change or go. */
    void (*topic_changed)(struct catalog_watcher *watcher, const struct topic *topic);
    void (*topic_configured)(struct catalog_watcher *watcher, const struct topic *topic);
    void (*change_log_grew)(struct catalog_watcher *watcher);
    /* A user or a token, and so perhaps rights or sessions, is about to change or go. */
    void (*user_changed)(struct catalog_watcher *watcher);
};
