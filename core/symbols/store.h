/* The store that holds a recording's images. Once it is open, any thread may use its images. */
#ifndef SYMBOLS_STORE_H
#define SYMBOLS_STORE_H

#include <auxflow/machine.h>

/* @recording must outlive the store. */
struct auxflow_images *images_open(const struct auxflow_image_options *options,
				   const struct auxflow_recording *recording,
				   struct auxflow_error *error);
void images_close(struct auxflow_images *images);

/* Says whether auxflow_image_note_fetch() was called for it. */
bool image_was_fetched(const struct auxflow_image *image);

#endif
