/* Encodes and decodes slots, and makes files of them. */
#include "changing/machine.h"

#define TAIL_SIZE 6
#define HEAD_SIZE (SLOT_SIZE - TAIL_SIZE)
#define OPCODE_SIZE 2 /* of a tail with a displacement */

static const char heads[][HEAD_SIZE + 1] = {
	"\x48\xb8\x02\x82\x02\x82\xc3\xe9\xff\x00",
	"\xb8\xe8\xc3\x74\x00\x48\x8b\x44\x24\x18",
	"\x48\x89\xe5\x48\x39\xd1\x48\x83\xc0\x08",
	"\x55\x31\xc0\x48\x8d\x05\x10\x20\x00\x00",
};

static const char tails[][TAIL_SIZE + 1] = {
	[SLOT_NOP] = "\x66\x0f\x1f\x44\x00\x00",
	[SLOT_CONDITIONAL] = "\x0f\x85",
	[SLOT_JUMP] = "\x90\xe9",
	[SLOT_CALL] = "\x90\xe8",
	[SLOT_RETURN] = "\x0f\x1f\x44\x00\x00\xc3",
	[SLOT_INDIRECT_JUMP] = "\x0f\x1f\x40\x00\xff\xe0",
	[SLOT_INDIRECT_CALL] = "\x0f\x1f\x40\x00\xff\xd0",
	[SLOT_SYSCALL] = "\x0f\x1f\x40\x00\x0f\x05",
	[SLOT_IRET] = "\x0f\x1f\x40\x00\x48\xcf",
};

static bool has_displacement(enum slot_kind kind)
{
	return kind >= SLOT_CONDITIONAL && kind <= SLOT_CALL;
}

void slot_write(uint8_t *bytes, struct slot slot, uint64_t *random)
{
	memcpy(bytes, heads[draw_below(random, AUXFLOW_COUNT(heads))], HEAD_SIZE);
	memcpy(bytes + HEAD_SIZE, tails[slot.kind], TAIL_SIZE);
	if (has_displacement(slot.kind))
		memcpy(bytes + HEAD_SIZE + OPCODE_SIZE, &slot.displacement,
		       sizeof(slot.displacement));
	/* Some jumps are made at once, with no other instruction before them. */
	if (slot.kind == SLOT_JUMP && one_in(random, 2)) {
		int32_t distance = slot.displacement + SLOT_SIZE - 1 - (int32_t)sizeof(distance);

		bytes[0] = 0xe9;
		memcpy(bytes + 1, &distance, sizeof(distance));
	}
}

struct slot slot_read(const uint8_t *bytes)
{
	struct slot slot = { .kind = SLOT_NOP };

	while (memcmp(bytes + HEAD_SIZE, tails[slot.kind],
		      has_displacement(slot.kind) ? OPCODE_SIZE : TAIL_SIZE) != 0)
		slot.kind++;
	if (has_displacement(slot.kind))
		memcpy(&slot.displacement, bytes + HEAD_SIZE + OPCODE_SIZE,
		       sizeof(slot.displacement));
	return slot;
}

/* Some calls lead to whatever is mapped just before or after the file. */
static int32_t draw_callee(uint64_t *random, int32_t functions)
{
	int32_t beyond = (int32_t)draw_below(random, 2);

	if (!one_in(random, 8))
		return (int32_t)draw_below(random, functions);
	return one_in(random, 2) ? functions + beyond : -1 - beyond;
}

/* A function starts with a conditional branch, so that direct branches alone make no loop. */
static struct slot draw_slot(uint64_t *random, int32_t number, int32_t functions, bool in_kernel,
			     bool may_fall_through)
{
	int32_t within = number % SLOTS, left = SLOTS - 1 - within;
	int32_t callee = (draw_callee(random, functions) * SLOTS - number - 1) * SLOT_SIZE;
	int32_t ahead = (int32_t)draw_below(random, left < 3 ? left : 3) * SLOT_SIZE;
	uint32_t choice = within ? draw_below(random, 200) : 0;

	if (!left && choice < 5 && may_fall_through)
		return (struct slot){ SLOT_CONDITIONAL, callee };
	if (!left && choice < 20)
		return (struct slot){ choice < 10 && may_fall_through ? SLOT_NOP : SLOT_JUMP,
				      callee };
	if (!left)
		return (struct slot){ .kind = in_kernel && choice < 40 ? SLOT_IRET : SLOT_RETURN };
	if (choice < 90)
		return (struct slot){ SLOT_CONDITIONAL, ahead };
	if (choice < 110)
		return (struct slot){ SLOT_CONDITIONAL, -(within / 4 + 1) * SLOT_SIZE };
	if (choice < 125)
		return (struct slot){ SLOT_JUMP, ahead };
	if (choice < 137)
		return (struct slot){ SLOT_CALL, callee };
	if (choice < 141)
		return (struct slot){ .kind = choice < 140 ? SLOT_INDIRECT_CALL
							   : SLOT_INDIRECT_JUMP };
	return (struct slot){ .kind = choice < 142 && !in_kernel ? SLOT_SYSCALL : SLOT_NOP };
}

struct image *image_generate(struct computer *computer, const char *path, uint32_t functions,
			     bool in_kernel)
{
	struct image *image = image_create(path, 0, draw(&computer->random));

	for (int32_t number = 0; number < (int32_t)functions * SLOTS; number++) {
		uint8_t bytes[SLOT_SIZE];

		if (number % SLOTS == 0)
			begin_function(image, "file%zu_function%d", computer->image_count,
				       number / SLOTS);
		slot_write(bytes,
			   draw_slot(&image->random, number, (int32_t)functions, in_kernel,
				     computer->settings.falls_through),
			   &image->random);
		emit(image, OP_PLAIN, 0, (const char *)bytes, sizeof(bytes));
	}
	if (auxflow_grow(&computer->images, &computer->image_capacity, computer->image_count + 1,
			 sizeof(struct image *)))
		must_have(NULL);
	return computer->images[computer->image_count++] = image;
}

void image_save(const struct computer *computer, const struct image *image, const char *path)
{
	char whole[4096];

	snprintf(whole, sizeof(whole), "%s/%s", computer->folder, path);
	write_elf(image, whole);
}
