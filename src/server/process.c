#include "server/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/compiler.h"

/* The front of a file, behind a line break so that every line follows one. */
struct page {
    char text[4096];
};

static struct page read_page(const char *path)
{
    struct page page = {"\n"};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return page;
    if (read(fd, page.text + 1, sizeof page.text - 2) < 0)
        page.text[1] = '\0';
    close(fd);
    return page;
}

static const char *after(const struct page *page, const char *label)
{
    const char *found = strstr(page->text, label);
    return found != NULL ? found + strlen(label) : "";
}

static uint64_t number_after(const struct page *page, const char *label)
{
    return strtoull(after(page, label), NULL, 10);
}

static void copy_value(char *out, size_t capacity, const char *value, const char *fallback)
{
    value += *value == '"';
    int length = (int)strcspn(value, "\"\n");
    if (length > 0)
        (void)snprintf(out, capacity, "%.*s", length, value);
    else
        (void)snprintf(out, capacity, "%.*s", (int)capacity - 1, fallback);
}

static struct cpu_sample sample_cpu(void)
{
    struct timespec own;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &own);
    struct cpu_sample sample = {.time_us = clock_steady_us(),
                                .own_us = (uint64_t)own.tv_sec * SECOND_US +
                                          (uint64_t)own.tv_nsec / 1000};
    struct page page = read_page("/proc/stat");
    const char *next = after(&page, "\ncpu ");
    for (int column = 0; column < 8; column++) {
        char *end = NULL;
        uint64_t ticks = strtoull(next, &end, 10);
        next = end;
        sample.machine_total += ticks;
        sample.machine_busy +=
            column == 3 || column == 4 ? 0 : ticks; /* idle, and waiting for I/O */
    }
    return sample;
}

void process_init(struct process *process)
{
    *process = (struct process){.id = (uint32_t)getpid(),
                                .started_us = clock_wall_us(),
                                .started_steady_us = clock_steady_us()};
    pthread_mutex_init(&process->lock, NULL);
    process->older = process->newer = sample_cpu();
    uname(&process->machine);
    struct page release = read_page("/etc/os-release");
    copy_value(process->os_name, sizeof process->os_name, after(&release, "\nNAME="),
               process->machine.sysname);
    copy_value(process->os_version, sizeof process->os_version, after(&release, "\nPRETTY_NAME="),
               process->machine.release);
}

void process_destroy(struct process *process)
{
    pthread_mutex_destroy(&process->lock);
}

static float percent(uint64_t part, uint64_t whole)
{
    return whole > 0 ? 100.0F * (float)part / (float)whole : 0.0F;
}

static uint64_t count_open_files(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    if (descriptors == NULL)
        return 0;
    uint64_t count = 0;
    for (const struct dirent *entry; (entry = readdir(descriptors)) != NULL;)
        count += entry->d_name[0] != '.';
    closedir(descriptors);
    return count - (count > 0);
}

struct process_figures process_measure(struct process *process)
{
    struct cpu_sample now = sample_cpu();
    pthread_mutex_lock(&process->lock);
    if (now.time_us >= process->newer.time_us + SECOND_US) {
        process->older = process->newer;
        process->newer = now;
    }
    struct cpu_sample then = process->older;
    pthread_mutex_unlock(&process->lock);

    struct page status = read_page("/proc/self/status");
    struct page memory = read_page("/proc/meminfo");
    struct page io = read_page("/proc/self/io");
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    return (struct process_figures){
        .open_files = count_open_files(),
        .open_files_max = files.rlim_cur,
        .cpu_percent = percent(now.own_us - then.own_us, now.time_us - then.time_us),
        .machine_cpu_percent =
            percent(now.machine_busy - then.machine_busy, now.machine_total - then.machine_total),
        .running_us = now.time_us - process->started_steady_us,
        .cpu_us = now.own_us,
        .resident_bytes = number_after(&status, "\nVmRSS:") * KIB,
        .machine_bytes = number_after(&memory, "\nMemTotal:") * KIB,
        .available_bytes = number_after(&memory, "\nMemAvailable:") * KIB,
        .read_bytes = number_after(&io, "\nread_bytes:"),
        .written_bytes = number_after(&io, "\nwrite_bytes:"),
        .threads = (uint32_t)number_after(&status, "\nThreads:"),
    };
}
