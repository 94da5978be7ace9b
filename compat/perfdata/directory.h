/* Lists the files of a recording that is a directory, for those that read one or replace one. */
#ifndef COMPAT_PERFDATA_DIRECTORY_H
#define COMPAT_PERFDATA_DIRECTORY_H

#include <stdbool.h>

#define KERNEL_FOLDER "kcore_dir"

/* @is_perfs says that perf gives a member of a recording that name. */
typedef int member_visitor(void *argument, const char *path, bool is_perfs);

/*
 * Visits what is in @recording, and before each kcore_dir what is in that. A link to one is entered
 * only with @follows_links. The first result that is not 0 ends the visit, and is returned.
 */
int directory_visit(const char *recording, bool follows_links, member_visitor *visit,
		    void *argument);

#endif
