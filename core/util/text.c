#include <auxflow/util.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool auxflow_text_grow(struct auxflow_text *text, size_t more)
{
	if (!text->failed && more < SIZE_MAX / 2 - text->length &&
	    !auxflow_grow(&text->data, &text->capacity, text->length + more + 1, 1))
		return true;
	text->failed = true;
	return false;
}

void auxflow_text_printf(struct auxflow_text *text, const char *format, ...)
{
	size_t needed = 128;

	while (auxflow_text_reserve(text, needed)) {
		size_t room = text->capacity - text->length;
		va_list arguments;

		va_start(arguments, format);
		int length = vsnprintf(text->data + text->length, room, format, arguments);
		va_end(arguments);
		if (length < 0) {
			text->failed = true;
			return;
		}
		needed = (size_t)length;
		if (needed < room) {
			text->length += needed;
			return;
		}
	}
}

void auxflow_text_free(struct auxflow_text *text)
{
	free(text->data);
	*text = (struct auxflow_text){ 0 };
}
