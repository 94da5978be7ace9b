#include "symbols/inflate.h"

#include <lzma.h>

enum {
	XZ_STEP = 64 << 10,
	MOST_XZ_BYTES = 1 << 30,
};

bool inflate_xz(const void *bytes, size_t size, struct auxflow_text *out)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, MOST_XZ_BYTES, LZMA_CONCATENATED);

	stream.next_in = bytes;
	stream.avail_in = size;
	while (result == LZMA_OK && out->length < MOST_XZ_BYTES &&
	       auxflow_text_reserve(out, XZ_STEP)) {
		stream.next_out = (uint8_t *)out->data + out->length;
		stream.avail_out = XZ_STEP;
		result = lzma_code(&stream, LZMA_FINISH);
		out->length = stream.total_out;
	}
	lzma_end(&stream);
	out->failed |= result == LZMA_MEM_ERROR;
	return result == LZMA_STREAM_END;
}
