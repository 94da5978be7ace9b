/* Takes values from untrusted bytes of either byte order and any alignment. */
#ifndef COMPAT_PERFDATA_BYTES_H
#define COMPAT_PERFDATA_BYTES_H

#include <auxflow/util.h>

/* Past the end every value is zero and @failed stays set, so one check at the end is enough. */
struct bytes {
	const uint8_t *at;
	size_t left;
	bool swapped, failed;
};

static inline const uint8_t *bytes_take(struct bytes *bytes, uint64_t size)
{
	if (bytes->failed || !bytes->at || size > bytes->left) {
		bytes->failed = true;
		return NULL;
	}
	bytes->at += size;
	bytes->left -= size;
	return bytes->at - size;
}

/* The next @size bytes, to be read on their own. */
static inline struct bytes bytes_part(struct bytes *bytes, uint64_t size)
{
	struct bytes part = { .at = bytes_take(bytes, size), .swapped = bytes->swapped };

	part.left = part.at ? size : 0;
	return part;
}

static inline struct bytes bytes_skip(struct bytes bytes, uint64_t offset)
{
	bytes_take(&bytes, offset);
	return bytes;
}

/* A number of @size bytes, at most 8. */
static inline uint64_t bytes_number(struct bytes *bytes, size_t size)
{
	const uint8_t *at = bytes_take(bytes, size);
	uint64_t value = 0;

	if (at)
		memcpy(&value, at, size);
	return bytes->swapped ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

static inline uint32_t bytes_u32(struct bytes *bytes)
{
	return (uint32_t)bytes_number(bytes, sizeof(uint32_t));
}

static inline uint64_t bytes_u64(struct bytes *bytes)
{
	return bytes_number(bytes, sizeof(uint64_t));
}

/* A string that ends with a zero within the next @size bytes, which are all taken. */
static inline const char *bytes_padded_string(struct bytes *bytes, size_t size)
{
	const uint8_t *at = bytes_take(bytes, size);

	if (at && memchr(at, 0, size))
		return (const char *)at;
	bytes->failed |= size != 0;
	return "";
}

/* A string after its 32-bit size, as in header features. Never NULL. */
static inline const char *bytes_string(struct bytes *bytes)
{
	return bytes_padded_string(bytes, bytes_u32(bytes));
}

/* A string up to its zero. Never NULL. */
static inline const char *bytes_terminated_string(struct bytes *bytes)
{
	size_t length = bytes->at ? strnlen((const char *)bytes->at, bytes->left) : 0;

	return bytes_padded_string(bytes, length + 1);
}

#endif
