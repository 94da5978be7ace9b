/* Names come from recordings and may hold any byte. */
#include <auxflow/output.h>

#define REPLACEMENT 0xfffd

/* Reads one character. Overlong forms, surrogates and stray bytes give the replacement. */
static uint32_t next_character(const char **string)
{
	static const uint32_t least[] = { 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)(*string)++;
	size_t more = (size_t)(*bytes >= 0xc0) + (*bytes >= 0xe0) + (*bytes >= 0xf0);
	uint32_t character = *bytes & 0x3fU >> more;

	if (!more || *bytes >= 0xf8)
		return *bytes < 0x80 ? *bytes : REPLACEMENT;
	for (size_t i = 1; i <= more; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return REPLACEMENT;
		character = character << 6 | (bytes[i] & 0x3fU);
	}
	if (character < least[more] || character > 0x10ffff || character >> 11 == 0xd800 >> 11)
		return REPLACEMENT;
	*string += more;
	return character;
}

static bool is_control(uint32_t character)
{
	return character < 0x20 || (character >= 0x7f && character < 0xa0);
}

static void copy(struct auxflow_text *text, uint32_t character, const char *start, const char *end)
{
	if (character == REPLACEMENT)
		auxflow_text_string(text, "\xef\xbf\xbd");
	else
		auxflow_text_append(text, start, (size_t)(end - start));
}

void auxflow_text_json(struct auxflow_text *text, const char *string)
{
	auxflow_text_string(text, string ? "\"" : "null");
	if (!string)
		return;
	for (const char *start = string; *string; start = string) {
		uint32_t character = next_character(&string);

		if (character == '"' || character == '\\')
			auxflow_text_printf(text, "\\%c", *start);
		else if (is_control(character))
			auxflow_text_printf(text, "\\u%04x", character);
		else
			copy(text, character, start, string);
	}
	auxflow_text_string(text, "\"");
}

void auxflow_text_xml(struct auxflow_text *text, const char *string)
{
	for (const char *start = string; *string; start = string) {
		uint32_t character = next_character(&string);
		bool forbidden = is_control(character) || (character | 1) == 0xffff;

		if (strchr("<>&'\"", *start))
			auxflow_text_printf(text, "&#%u;", character);
		else
			copy(text, forbidden ? REPLACEMENT : character, start, string);
	}
}

void auxflow_text_csv(struct auxflow_text *text, const char *string)
{
	const char *first = string + strspn(string, " \n");
	/* Some spreadsheets also split at semicolons and tabs. */
	const char *quote = strpbrk(string, ",;\"\t\r\n") ? "\"" : "";

	auxflow_text_string(text, quote);
	if (*first && strchr("=+-@\t\r", *first))
		auxflow_text_string(text, "'");
	for (const char *start = string; *string; start = string) {
		uint32_t character = next_character(&string);
		bool forbidden = is_control(character) && !strchr("\t\r\n", *start);

		if (character == '"')
			auxflow_text_string(text, "\"");
		copy(text, forbidden ? REPLACEMENT : character, start, string);
	}
	auxflow_text_string(text, quote);
}

void auxflow_text_plain(struct auxflow_text *text, const char *string, const char *separators)
{
	for (const char *start = string; *string; start = string) {
		uint32_t character = next_character(&string);

		if (is_control(character) || strchr(separators, *start))
			auxflow_text_string(text, "_");
		else
			copy(text, character, start, string);
	}
}
