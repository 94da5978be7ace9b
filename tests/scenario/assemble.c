/* Appends instructions to an image. */
#include "code.h"
#include "recorder/must.h"
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct encoding {
	uint8_t length;
	char bytes[15];
};

static const struct encoding plain_64[] = {
	{ 1, "\x90" },
	{ 1, "\x55" },
	{ 2, "\x31\xc0" },
	{ 2, "\x41\x5c" },
	{ 3, "\x48\x89\xe5" },
	{ 3, "\x48\x39\xd1" },
	{ 4, "\x48\x83\xc0\x08" },
	{ 4, "\xf3\x0f\x1e\xfa" },
	{ 4, "\xc5\xfd\x6f\x07" },
	{ 5, "\xb8\xe8\xc3\x74\x00" },
	{ 5, "\x48\x8b\x44\x24\x18" },
	{ 6, "\x62\xf1\x7c\x48\x10\x07" },
	{ 7, "\x48\x8d\x05\x10\x20\x00\x00" },
	{ 10, "\x48\xb8\x02\x82\x02\x82\xc3\xe9\xff\x00" },
};

/* Most of these have another length, or no meaning, in 64-bit mode. */
static const struct encoding plain_32[] = {
	{ 1, "\x40" },
	{ 1, "\x48" },
	{ 1, "\x60" },
	{ 2, "\x89\xe5" },
	{ 2, "\xc5\x06" },
	{ 2, "\xd4\x0a" },
	{ 3, "\x83\xc0\x04" },
	{ 4, "\x67\x8b\x47\x10" },
	{ 5, "\xa1\x00\xc3\x04\x08" },
};

struct image *image_create(const char *path, uint64_t traits, uint64_t seed)
{
	struct image *image = must_have(calloc(1, sizeof(*image)));

	snprintf(image->path, sizeof(image->path), "%s", path);
	image->traits = traits;
	image->random = seed;
	image->link_address = PAGE;
	for (size_t i = 0; i < sizeof(image->build_id); i++)
		image->build_id[i] = (uint8_t)draw(&image->random);
	return image;
}

void image_free(struct image *image)
{
	auxflow_text_free(&image->text);
	free(image->ops);
	free(image->functions);
	free(image);
}

uint32_t emit(struct image *image, enum op_kind kind, int argument, const char *bytes, size_t size)
{
	struct function *function = &image->functions[image->function_count - 1];

	if (auxflow_grow(&image->ops, &image->op_capacity, image->op_count + 1,
			 sizeof(*image->ops)))
		must_have(NULL);
	image->ops[image->op_count] = (struct op){
		.offset = image->text.length, .length = size, .kind = kind, .argument = argument
	};
	must_append(&image->text, bytes, size);
	function->size = image->text.length - function->offset;
	return image->op_count++;
}

uint32_t emit_plain(struct image *image, unsigned int most)
{
	uint32_t first = image->op_count;

	for (uint32_t left = 1 + draw_below(&image->random, most); left; left--) {
		const struct encoding *choice =
			image->is_32_bit
				? &plain_32[draw_below(&image->random, AUXFLOW_COUNT(plain_32))]
				: &plain_64[draw_below(&image->random, AUXFLOW_COUNT(plain_64))];

		emit(image, OP_PLAIN, 0, choice->bytes, choice->length);
	}
	return first;
}

static void aim_at_offset(struct image *image, uint32_t branch, uint32_t target, uint32_t offset)
{
	struct op *op = &image->ops[branch];
	uint32_t end = op->offset + op->length;
	int32_t distance = (int32_t)(offset - end);
	size_t size = op->length == 2 ? 1 : 4;

	if (size == 1 && distance != (int8_t)distance)
		errx(EXIT_FAILURE, "a short branch in %s cannot reach its target", image->path);
	op->target = target;
	memcpy(image->text.data + end - size, &distance, size);
}

void aim(struct image *image, uint32_t branch, uint32_t target)
{
	aim_at_offset(image, branch, target, image->ops[target].offset);
}

void land(struct image *image, uint32_t branch)
{
	aim_at_offset(image, branch, image->op_count, image->text.length);
}

uint32_t emit_call(struct image *image, uint32_t target)
{
	uint32_t call = EMIT(image, OP_CALL, 0, "\xe8....");

	aim(image, call, target);
	return call;
}

uint32_t emit_jump(struct image *image, uint32_t target)
{
	uint32_t jump = EMIT(image, OP_JUMP, 0, "\xe9....");

	aim(image, jump, target);
	return jump;
}

uint32_t emit_branch(struct image *image, enum op_kind kind, int argument)
{
	char bytes[6] = { 0x0f, (char)(0x80 + draw_below(&image->random, 16)) };

	return emit(image, kind, argument, bytes, sizeof(bytes));
}

uint32_t emit_call_indirect(struct image *image, enum pool pool)
{
	if (one_in(&image->random, 2))
		return EMIT(image, OP_CALL_INDIRECT, pool, "\xff\xd0");
	return EMIT(image, OP_CALL_INDIRECT, pool, "\xff\x15\x00\x30\x00\x00");
}

uint32_t emit_return(struct image *image)
{
	if (one_in(&image->random, 8))
		return EMIT(image, OP_RETURN, 0, "\xf3\xc3");
	return EMIT(image, OP_RETURN, 0, "\xc3");
}

uint32_t begin_function(struct image *image, const char *format, ...)
{
	struct function *function;
	va_list arguments;

	auxflow_text_repeat(&image->text, (char)0xcc, -image->text.length % 16);
	if (auxflow_grow(&image->functions, &image->function_capacity, image->function_count + 1,
			 sizeof(*image->functions)))
		must_have(NULL);
	function = &image->functions[image->function_count++];
	*function = (struct function){ .first_op = image->op_count, .offset = image->text.length };
	va_start(arguments, format);
	vsnprintf(function->name, sizeof(function->name), format, arguments);
	va_end(arguments);
	return function->first_op;
}
