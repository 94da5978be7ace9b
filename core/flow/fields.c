/* The named values in a sample's raw data. */
#include <auxflow/record.h>
#include <auxflow/util.h>
#include <private/host.h>

#define NAME_STARTS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

static bool is_identifier(const char *name)
{
	size_t length = name ? strlen(name) : 0;

	return length && length <= AUXFLOW_MAX_FIELD_NAME && strchr(NAME_STARTS, *name) &&
	       strspn(name, NAME_STARTS "0123456789") == length;
}

static const char *flaw_of(const struct auxflow_field *field)
{
	uint32_t size = field->size;

	if (field->type > AUXFLOW_FIELD_BYTES)
		return "has an unknown type";
	if (!size || (uint64_t)field->offset + size > AUXFLOW_MAX_FIELD_END)
		return "is empty, or lies beyond what a record can hold";
	if (field->type <= AUXFLOW_FIELD_HEX && (size > sizeof(uint64_t) || (size & (size - 1))))
		return "is a number, so its size must be 1, 2, 4 or 8";
	return NULL;
}

int auxflow_fields_check(const struct auxflow_field *fields, size_t count,
			 struct auxflow_error *error)
{
	if (count > AUXFLOW_MAX_FIELDS)
		return auxflow_fail(error, "it has more than %d fields", AUXFLOW_MAX_FIELDS);
	for (size_t i = 0; i < count; i++) {
		if (!fields || !is_identifier(fields[i].name))
			return auxflow_fail(error,
					    "field %zu needs a name that is a C identifier of at "
					    "most %d characters",
					    i + 1, AUXFLOW_MAX_FIELD_NAME);

		const char *flaw = flaw_of(&fields[i]);

		for (size_t earlier = 0; earlier < i; earlier++)
			if (!strcmp(fields[earlier].name, fields[i].name))
				flaw = "is declared twice";
		if (flaw)
			return auxflow_fail(error, "field '%s' %s", fields[i].name, flaw);
	}
	return 0;
}

const uint8_t *auxflow_field_bytes(const struct auxflow_field *field,
				   const struct auxflow_values *values)
{
	bool is_there = values->raw && (uint64_t)field->offset + field->size <= values->raw_size;

	return is_there ? values->raw + field->offset : NULL;
}

uint64_t auxflow_field_number(const struct auxflow_field *field,
			      const struct auxflow_values *values)
{
	const uint8_t *bytes = auxflow_field_bytes(field, values);
	uint64_t number = 0;

	if (!bytes || !field->size || field->size > sizeof(number))
		return 0;
	memcpy(&number, bytes, field->size);

	uint64_t sign = UINT64_C(1) << (8 * field->size - 1);

	return field->type == AUXFLOW_FIELD_SIGNED ? (number ^ sign) - sign : number;
}
