/* Faults that the kernel reports by a signal, turned into a message and a status. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

/* Covers a mapped file that shrinks, and an output file that reaches the limit of ulimit -f. */
void signals_explain_faults(void);

#endif
