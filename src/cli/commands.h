/* The commands with a row of their own. Each is defined beside its functions and listed in main.c.
 */
#pragma once

#include "command/command.h"

extern const struct command produce_command, consume_command;
extern const struct command stream_command, topic_command, partition_command;
extern const struct command group_command, offset_command, barrier_command;
extern const struct command backup_command, restore_command, check_command, reset_root_command;
extern const struct command user_command, token_command;
extern const struct command client_command, changes_command, stats_command, ping_command,
    bench_command;

#define LIST_SYNONYMS SYNONYMS("ls")
#define GET_SYNONYMS SYNONYMS("describe", "show", "info")
#define CREATE_SYNONYMS SYNONYMS("add", "new")
#define UPDATE_SYNONYMS SYNONYMS("alter", "rename", "edit", "set")
#define PURGE_SYNONYMS SYNONYMS("clear", "truncate", "empty")
#define DELETE_SYNONYMS SYNONYMS("rm", "remove", "drop")
