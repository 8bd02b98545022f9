/* A disk in memory that keeps only the promises of POSIX: what was not synced may be lost, torn by
 * the sector, or kept out of order, and that goes for names in directories too. Any thread. */
#pragma once

#include "disk/disk.h"
#include "rig/dice.h"

struct sim;

enum sim_call {
    SIM_WRITE = 1,
    SIM_SYNC = 2,
    SIM_SYNC_DIR = 4,
    SIM_NAME = 8, /* create, rename, remove */
    SIM_READ = 16,
    SIM_CHANGE = SIM_WRITE | SIM_SYNC | SIM_SYNC_DIR | SIM_NAME,
};

struct sim *sim_create(void);
void sim_free(struct sim *sim);
struct disk *sim_disk(struct sim *sim);

/* After this many more changes the machine is dead: every call fails and changes nothing. */
void sim_die_after(struct sim *sim, unsigned changes);
bool sim_is_dead(struct sim *sim);

/* Both bring it back, with every file closed: as after kill -9, and as after a power loss. */
void sim_revive(struct sim *sim);
void sim_lose_power(struct sim *sim, struct dice *dice);

/* A power loss that keeps nothing unsynced. */
void sim_lose_unsynced(struct sim *sim);

/* Fails one call of these kinds on a path that contains `match`, after letting `skip` pass. A
 * failed write is partly done, and a failed sync drops its pages as Linux does. */
void sim_fail_once(struct sim *sim, unsigned calls, const char *match, unsigned skip, int errnum);

/* Makes those syncs report success and do nothing, as if the call had been left out. */
void sim_ignore_syncs(struct sim *sim, unsigned calls, const char *match);

/* Space that something else has taken, of SIM_CAPACITY_BYTES. */
#define SIM_CAPACITY_BYTES (64 * GIB)
void sim_leave_free(struct sim *sim, uint64_t free_bytes);

/* Makes writes take only a part of their bytes, as they may. */
void sim_shorten_writes(struct sim *sim, bool shortens);

/* Whether this thread is in a call to a simulated disk, where no allocation may fail. */
bool sim_is_at_work(void);

/* Whether any file has these bytes, removed ones too. */
bool sim_holds(struct sim *sim, struct bytes text);

/* Drops every synced file from the page cache. */
void sim_evict(struct sim *sim);

/* Changes a byte in memory and on the disk alike. */
void sim_flip(struct sim *sim, const char *path, uint64_t position);

struct sim_counts {
    unsigned open_files, open_files_peak;
    unsigned syncs;
    unsigned failures; /* that sim_fail_once() has caused */
    uint64_t read_bytes;
};
struct sim_counts sim_counts(struct sim *sim);

/* Of the paths that contain `match`. */
unsigned sim_count_paths(struct sim *sim, const char *match);
