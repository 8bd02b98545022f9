/* Advice for a topic that has no name for Kafka's clients. */
#pragma once

#include "command/command.h"

/* If the call's topic has none, rewords the error to give a command that gives it a free one. */
bool kafka_name_explain_lack(const struct call *call, const struct hr_topic_info *topic,
                             struct hr_error *err);
