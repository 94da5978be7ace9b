/* Text files that a user wrote, in whatever editor. */
#ifndef COMPAT_OPTIONS_LINES_H
#define COMPAT_OPTIONS_LINES_H

#include <auxflow/base.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef int line_visitor(void *argument, char *line, struct auxflow_error *error);

/*
 * Visits each line that is not blank, without a byte order mark, its last blanks and its LF, CRLF
 * or CR. The file is then an input. Errors name the path.
 */
int lines_read(const char *path, line_visitor *visit, void *argument, struct auxflow_error *error);

#endif
