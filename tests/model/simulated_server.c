/* The whole server on the simulated disk, which outlives its runs. It reads a command a line from
 * its standard input, and answers each with a line that begins with "ok" or "failed". */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "disk/posix.h"
#include "model/sabotage.h"
#include "rig/sim_disk.h"
#include "server/server.h"

enum { WORDS_MAX = 40 };

static struct sim *sim;

struct machine {
    struct logger logger;
    struct server_settings settings;
    struct server *server; /* NULL while it does not run */
    char failing[64], unsynced[64];
    char answer[256];
    struct hr_error err;
};

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,misc-use-internal-linkage): the linker's names.
__typeof__(disk_posix_open) __wrap_disk_posix_open;
__typeof__(disk_posix_close) __wrap_disk_posix_close;

enum hr_status __wrap_disk_posix_open(const char *dir, struct disk **out, struct hr_error *err)
{
    (void)dir, (void)err;
    *out = sim_disk(sim);
    return HR_OK;
}

void __wrap_disk_posix_close(struct disk *disk)
{
    (void)disk;
}
// NOLINTEND(*-reserved-identifier,cert-dcl*,misc-use-internal-linkage)

static unsigned number(const char *word)
{
    return (unsigned)strtoul(word, NULL, 10);
}

/* "*" is in every path. The disk borrows the result. */
static const char *keep_match(char kept[64], const char *word)
{
    (void)snprintf(kept, 64, "%s", strcmp(word, "*") == 0 ? "" : word);
    return kept;
}

static enum hr_status configure(struct machine *machine, char **flags)
{
    enum settings_request request;
    struct settings_input input = {flags, (char *[]){NULL}, &machine->logger, NULL};
    server_settings_free(&machine->settings);
    return server_settings_load(&input, &machine->settings, &request, &machine->err);
}

static enum hr_status start(struct machine *machine)
{
    enum hr_status status =
        server_start(&machine->settings, &machine->logger, &machine->server, &machine->err);
    if (status == HR_OK)
        (void)snprintf(machine->answer, sizeof machine->answer, "%s %s %s",
                       server_iggy_address(machine->server), server_kafka_address(machine->server),
                       server_http_address(machine->server));
    return status;
}

static enum hr_status stop(struct machine *machine)
{
    struct server *server = machine->server;
    machine->server = NULL;
    return server != NULL ? server_stop(server, &machine->err) : HR_OK;
}

/* Ends every fault but the disk's death. */
static void heal(void)
{
    sabotage_allocations(0, 0);
    sim_fail_once(sim, 0, "", 0, 0);
    sim_shorten_writes(sim, false);
    sim_leave_free(sim, UINT64_MAX);
}

static void kill_server(struct machine *machine)
{
    sim_die_after(sim, 0);
    heal();
    (void)stop(machine);
    sim_revive(sim);
}

static void renew(struct machine *machine)
{
    kill_server(machine);
    sim_free(sim);
    sim = sim_create();
    sabotage_plant(BUG_NONE);
}

static bool is(char **words, size_t count, const char *name, size_t arguments)
{
    return count == arguments + 1 && strcmp(words[0], name) == 0;
}

static bool inject(struct machine *machine, char **words, size_t count)
{
    if (is(words, count, "die-after", 1))
        sim_die_after(sim, number(words[1]));
    else if (is(words, count, "lose-power", 1))
        sim_lose_power(sim, &(struct dice){number(words[1])});
    else if (is(words, count, "fail-call", 4))
        sim_fail_once(sim, number(words[1]), keep_match(machine->failing, words[2]),
                      number(words[3]), (int)number(words[4]));
    else if (is(words, count, "fail-allocations", 2))
        sabotage_allocations(number(words[1]), number(words[2]));
    else if (is(words, count, "shorten-writes", 0))
        sim_shorten_writes(sim, true);
    else if (is(words, count, "leave-free", 1))
        sim_leave_free(sim, number(words[1]));
    else if (is(words, count, "evict", 0))
        sim_evict(sim);
    else if (is(words, count, "skip-syncs", 1))
        sim_ignore_syncs(sim, SIM_SYNC, keep_match(machine->unsynced, words[1]));
    else if (is(words, count, "skip-duplicate-check", 0))
        sabotage_plant(BUG_NO_DUPLICATE_CHECK);
    else if (is(words, count, "skip-permission-check", 0))
        sabotage_plant(BUG_NO_PERMISSION_CHECK);
    else
        return false;
    return true;
}

static enum hr_status obey(struct machine *machine, char **words, size_t count)
{
    if (count > 0 && strcmp(words[0], "configure") == 0)
        return configure(machine, words + 1);
    if (is(words, count, "start", 0))
        return start(machine);
    if (is(words, count, "stop", 0))
        return stop(machine);
    if (is(words, count, "kill", 0))
        kill_server(machine);
    else if (is(words, count, "renew", 0))
        renew(machine);
    else if (is(words, count, "heal", 0))
        heal();
    else if (is(words, count, "holds", 1))
        machine->answer[0] = sim_holds(sim, bytes_of_text(words[1])) ? 'y' : 'n';
    else if (!inject(machine, words, count))
        return error_set(&machine->err, HR_UNKNOWN_COMMAND, "there is no such command");
    return HR_OK;
}

int main(void)
{
    (void)signal(SIGPIPE, SIG_IGN);
    sabotage_init();
    sim = sim_create();
    struct machine machine = {.logger = {.level = LOGGER_WARN, .fd = STDERR_FILENO}};
    for (char line[1024]; fgets(line, sizeof line, stdin) != NULL;) {
        char *words[WORDS_MAX + 1] = {0};
        size_t count = 0;
        char *rest = line;
        while (count < WORDS_MAX && (words[count] = strtok_r(rest, " \n", &rest)) != NULL)
            count++;
        memset(machine.answer, 0, sizeof machine.answer);
        bool is_done = obey(&machine, words, count) == HR_OK;
        (void)printf("%s %s\n", is_done ? "ok" : "failed",
                     is_done ? machine.answer : machine.err.message);
        (void)fflush(stdout);
    }
    kill_server(&machine);
    sim_free(sim);
    server_settings_free(&machine.settings);
    return 0;
}
