/* Compacts the partitions of the topics that ask for it, one after the other. */
#pragma once

struct broker;

/* One pass over them all. Blocks. */
void compactor_run(struct broker *broker);
