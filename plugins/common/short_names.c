#include "short_names.h"

#define ELLIPSIS "\xe2\x80\xa6"

/* The length of "operator<<" or its like at @at, whose signs are no brackets; or 0. */
static size_t operator_length(const char *at)
{
	static const char word[] = "operator";
	static const char *const signs[] = { "<=>", "<<=", ">>=", "->*", "<<", ">>",
					     "<=",  ">=",  "->",  "<",	 ">" };

	if (strncmp(at, word, strlen(word)))
		return 0;
	for (size_t i = 0; i < AUXFLOW_COUNT(signs); i++)
		if (!strncmp(at + strlen(word), signs[i], strlen(signs[i])))
			return strlen(word) + strlen(signs[i]);
	return 0;
}

/* The bracket that closes the one at @open, or NULL. */
static const char *closing(const char *open)
{
	char close = *open == '<' ? '>' : ')';
	size_t depth = 0;

	for (const char *at = open; *at; at++) {
		size_t skipped = !strncmp(at, "->", 2) ? 2 : operator_length(at);

		if (skipped)
			at += skipped - 1;
		else if (*at == *open)
			depth++;
		else if (*at == close && !--depth)
			return at;
	}
	return NULL;
}

/* Rust's "<T as Trait>::method", "(anonymous namespace)" and "main (ls)" follow no word. */
static bool opens_arguments(const char *name, const char *at)
{
	if (at == name || (*at != '<' && *at != '('))
		return false;
	/* The demangler writes "operator<< <int>". */
	return at[-1] == ' ' ? at - name > 1 && at[-2] == '<' : at[-1] != ':';
}

static const char *last_part(const char *name)
{
	for (const char *next; (next = strstr(name, "::"));)
		name = next + 2;
	return name;
}

/* Where the function's own name ends, and its arguments, qualifiers or image begin. */
static const char *end_of_own_name(const char *own)
{
	const char *at = own + operator_length(own);

	/* Such as "{lambda(int)#1}" and "[gap]". */
	if (*own && strchr("{[(<", *own))
		return own + strlen(own);
	if (!strncmp(own, "operator()", 10) || !strncmp(own, "operator[]", 10))
		at = own + 10;
	at += strcspn(at, "<([");
	return *at && at[-1] == ' ' ? at - 1 : at;
}

void name_without_arguments(struct auxflow_text *out, const char *name)
{
	size_t start = out->length;

	for (const char *at = name; *at;) {
		size_t plain = operator_length(at);
		bool opens = opens_arguments(name, at);
		const char *end = opens ? closing(at) : NULL;

		/* Looking for the end of each later bracket again would take quadratic time. */
		if (opens && !end)
			plain = strlen(at);
		plain += !plain;
		auxflow_text_append(out, at, plain);
		at += plain;
		if (end && end - at > 1) {
			auxflow_text_string(out, ELLIPSIS);
			at = end;
		}
	}
	auxflow_text_append(out, "", 1);
	if (out->failed)
		return;
	out->length = (size_t)(end_of_own_name(last_part(out->data + start)) - out->data);
	auxflow_text_append(out, "", 1);
}

static bool starts_character(char byte)
{
	return (byte & 0xc0) != 0x80;
}

static size_t characters(const char *string)
{
	size_t count = 0;

	for (; *string; string++)
		count += starts_character(*string);
	return count;
}

static const char *after_characters(const char *string, size_t count)
{
	while (*string && (!starts_character(*string) || count--))
		string++;
	return string;
}

/* The flame graph's script does the same after a zoom. */
void name_to_fit(struct auxflow_text *out, const char *name, const char *brief, size_t room)
{
	const char *own = last_part(brief);
	size_t own_length = characters(own), tail = room < 8 ? 0 : room / 2;
	const char *text = characters(name) <= room ? name : own_length >= room ? own : brief;
	size_t length = characters(text);

	if (text != own && own_length > tail)
		tail = own_length;
	if (length > room) {
		auxflow_text_append(out, text,
				    (size_t)(after_characters(text, room - 1 - tail) - text));
		auxflow_text_string(out, ELLIPSIS);
		text = after_characters(text, length - tail);
	}
	auxflow_text_append(out, text, strlen(text) + 1);
}
