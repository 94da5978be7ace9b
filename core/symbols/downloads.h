/*
 * Downloads files by build id from the servers in DEBUGINFOD_URLS. Any thread may ask, with or
 * without an image's lock, and one download runs at a time.
 */
#ifndef SYMBOLS_DOWNLOADS_H
#define SYMBOLS_DOWNLOADS_H

#include <auxflow/machine.h>

enum download_kind {
	DOWNLOAD_EXECUTABLE,
	DOWNLOAD_DEBUG_FILE,
};

/* Gives the store its downloads, unless no server is named. Nothing is loaded yet. */
void downloads_open(struct auxflow_images *store);
void downloads_close(struct auxflow_images *store);

/*
 * Returns the path of a file that has the build id @id, for use by @image, or an empty string. The
 * path lasts as long as the store.
 */
const char *downloads_get(struct auxflow_image *image, const struct auxflow_build_id *id,
			  enum download_kind kind);

#endif
