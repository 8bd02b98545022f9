/* Consumer: an hr_consumer, and the loops that wait for it. */
#pragma once

/* Starts the disposal of each that is open. For when the interpreter is gone. */
void consumers_close_all(void);

void consumers_forget_all(void);
