/* `headrace kafka-sync` and its verb `promote`. */
#pragma once

#include "command/command.h"
#include "connect/sources/kafka/settings.h"

extern const struct command kafka_sync_command;

/* `argv[0]` is the command's name. Returns an enum command_exit. */
int kafka_sync_main(int argc, char **argv);

/* kafka_promote.c */
extern const struct command kafka_promote_command;

/* kafka_print.c: what --stdout does, until a signal. With `only_checks` it only connects. */
MUST_USE enum hr_status kafka_print(const struct kafka_settings *settings,
                                    const struct logger *logger, bool only_checks,
                                    struct hr_error *err);
