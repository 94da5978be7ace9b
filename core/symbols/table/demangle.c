#include "symbols/table/demangle.h"

#include <auxflow/util.h>
#include <ctype.h>
#include <stdlib.h>

#define HAVE_DECL_BASENAME 1
/* Debian gives libiberty's headers a folder, and Fedora does not. */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

static char *finish(struct auxflow_text *text, bool valid)
{
	auxflow_text_append(text, "", 1);
	if (valid && !text->failed)
		return text->data;
	auxflow_text_free(text);
	return NULL;
}

/* Where the "::h" and 16 digits that end a Rust path begin, or NULL. */
static const char *rust_hash(const char *name)
{
	static const char digits[] = "0123456789abcdef";
	const char *hash = strrchr(name, ':');
	unsigned seen = 0;

	if (!hash || hash - name < 2 || strncmp(hash - 1, "::h", 3) != 0 ||
	    strlen(hash + 2) != 16 || strspn(hash + 2, digits) != 16)
		return NULL;
	for (const char *digit = hash + 2; *digit; digit++)
		seen |= 1U << (strchr(digits, *digit) - digits);

	/* A real hash is unlikely to have very few different digits, or all of them. */
	int variety = __builtin_popcount(seen);

	return variety >= 5 && variety < 16 ? hash - 1 : NULL;
}

/* Translates the start of @rest. Returns the bytes used, or 0 if perf would not call it Rust. */
static size_t rust_token(struct auxflow_text *text, const char *rest, bool starts_component)
{
	static const char *const spellings[][2] = {
		{ "..", "::" },	  { ".", "-" },	    { "$C$", "," },   { "$SP$", "@" },
		{ "$BP$", "*" },  { "$RF$", "&" },  { "$LT$", "<" },  { "$GT$", ">" },
		{ "$LP$", "(" },  { "$RP$", ")" },  { "$u20$", " " }, { "$u27$", "'" },
		{ "$u5b$", "[" }, { "$u5d$", "]" }, { "$u7e$", "~" },
	};

	if (starts_component && strncmp(rest, "_$", 2) == 0)
		return 1;
	if (isalnum((unsigned char)*rest) || *rest == '_' || *rest == ':') {
		auxflow_text_append(text, rest, 1);
		return 1;
	}
	if (strncmp(rest, "...", 3) == 0)
		return 0;
	for (size_t i = 0; i < AUXFLOW_COUNT(spellings); i++) {
		size_t length = strlen(spellings[i][0]);

		if (strncmp(rest, spellings[i][0], length) == 0) {
			auxflow_text_string(text, spellings[i][1]);
			return length;
		}
	}
	return 0;
}

/* Rust's older scheme hides inside a C++ name. perf knows fewer of its escapes than libiberty. */
static char *from_rust(const char *name)
{
	const char *end = rust_hash(name);
	struct auxflow_text text = { 0 };
	size_t used = 1;

	if (!end)
		return NULL;
	for (const char *rest = name; used && rest < end; rest += used)
		used = rust_token(&text, rest, rest == name || rest[-1] == ':');
	return finish(&text, used);
}

static char *from_ocaml(const char *name)
{
	struct auxflow_text text = { 0 };

	if (strncmp(name, "caml", 4) != 0 || !isupper((unsigned char)name[4]))
		return NULL;
	for (const char *rest = name + 4; *rest; rest++) {
		char byte = *rest;

		if (byte == '_' && rest[1] == '_') {
			byte = '.';
			rest++;
		} else if (byte == '$' && isxdigit((unsigned char)rest[1]) &&
			   isxdigit((unsigned char)rest[2])) {
			byte = (char)strtol((char[]){ rest[1], rest[2], '\0' }, NULL, 16);
			rest += 2;
		}
		auxflow_text_append(&text, &byte, 1);
	}
	return finish(&text, true);
}

/* "Ljava/lang/String;" is a class. Returns what follows it, or NULL. */
static const char *java_class(struct auxflow_text *text, const char *rest)
{
	const char *end = strchr(rest, ';');

	if (*rest != 'L' || !end)
		return NULL;
	while (++rest < end)
		auxflow_text_append(text, *rest == '/' ? "." : rest, 1);
	return end + 1;
}

/* perf shows the brackets of an array of objects after the next primitive type, if at all. */
static const char *java_type(struct auxflow_text *text, const char *rest, size_t *dimensions)
{
	static const char letters[] = "BCDFIJSZV";
	static const char *const names[] = { "byte", "char",  "double",	 "float", "int",
					     "long", "short", "boolean", "void" };

	*dimensions += strspn(rest, "[");
	rest += strspn(rest, "[");

	const char *letter = *rest ? strchr(letters, *rest) : NULL;

	if (!letter)
		return java_class(text, rest);
	auxflow_text_string(text, names[letter - letters]);
	for (; *dimensions; --*dimensions)
		auxflow_text_string(text, "[]");
	return rest + 1;
}

/* A class, a method and its descriptor, as a JVM's agent names them. The result type is dropped. */
static char *from_java(const char *name)
{
	struct auxflow_text text = { 0 };
	const char *method = strchr(name, ')') ? java_class(&text, name) : NULL;
	const char *rest = method ? strchr(method, '(') : NULL;
	size_t dimensions = 0;

	if (!rest)
		return finish(&text, false);
	/* perf writes a constructor as "Class<init>". */
	if (isalpha((unsigned char)*method))
		auxflow_text_string(&text, ".");
	auxflow_text_append(&text, method, (size_t)(++rest - method));
	for (const char *separator = ""; rest && *rest != ')'; separator = ", ") {
		auxflow_text_string(&text, separator);
		rest = java_type(&text, rest, &dimensions);
	}
	auxflow_text_string(&text, ")");
	return finish(&text, rest);
}

char *demangle_rust(const char *name)
{
	return rust_demangle(name, DMGL_NO_OPTS);
}

char *demangle_symbol(const char *name, enum demangling style)
{
	if (style == DEMANGLE_NOTHING)
		return NULL;

	char *result = style == DEMANGLE_ALL_RUST ? demangle_rust(name) : NULL;

	if (result)
		return result;
	/* For signatures perf asks the C++ run time, which also reads a bare "f" as "float". */
	result = style == DEMANGLE_NAMES ? cplus_demangle(name, DMGL_NO_OPTS)
					 : cplus_demangle_v3(name, DMGL_PARAMS | DMGL_TYPES);
	if (!result) {
		result = from_ocaml(name);
		return result ? result : from_java(name);
	}

	char *rust = from_rust(result);

	if (!rust)
		return result;
	free(result);
	return rust;
}
