#ifndef SESSION_CPUS_H
#define SESSION_CPUS_H

/* The CPUs that the process may use, given its affinity and its cgroup's quota. */
unsigned cpus_available(void);

/*
 * The least quota, in CPUs rounded up, of the cgroups that the file @membership lists and of their
 * ancestors, with the hierarchies mounted under @root. 0 if there is none.
 */
unsigned cpus_in_quota(const char *membership, const char *root);

#endif
