/* Removes the messages that their topic no longer keeps. */
#pragma once

#include "broker/broker.h"

/* One pass over every topic. Blocks. */
void retention_run(struct broker *broker);
