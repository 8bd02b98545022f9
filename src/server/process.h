/* Figures about this process and its machine, from the kernel. Any thread. One that the kernel does
 * not give, as without /proc, is 0. */
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <sys/utsname.h>

struct cpu_sample {
    uint64_t time_us, own_us;
    uint64_t machine_busy, machine_total;
};

struct process {
    uint32_t id;
    uint64_t started_us;
    struct utsname machine;
    char os_name[64], os_version[64];

    /* Its own. */
    uint64_t started_steady_us;
    pthread_mutex_t lock;
    struct cpu_sample older, newer;
};

void process_init(struct process *process);
void process_destroy(struct process *process);

struct process_figures {
    /* Both over the time since an earlier call, at least a second ago. One busy core makes 100 of
     * the first; all of them make 100 of the second. */
    float cpu_percent, machine_cpu_percent;
    uint64_t running_us, cpu_us;
    uint64_t resident_bytes, machine_bytes, available_bytes;
    uint64_t read_bytes, written_bytes; /* from and to disks */
    uint32_t threads;
    uint64_t open_files, open_files_max;
};

struct process_figures process_measure(struct process *process);
