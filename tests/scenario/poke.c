/* The host kernel rewrites itself: a jump label flips, and a trampoline comes and goes. */
#include "computer.h"

#define TRAMPOLINE_ADDRESS UINT64_C(0xffffffffc0800000)
#define POKE_TICKS 30000
/* No CPU runs the code this close to a poke, as a trace could not say which version ran. */
#define QUIET_TICKS 5000
#define MOST_POKES 24
#define SITE_SIZE 5

bool text_is_stable(const struct cpu *cpu)
{
	uint64_t phase = (cpu->time - cpu->computer->start) % POKE_TICKS;

	return has(cpu->computer, TRAIT(TEXT_POKE)) && !in_guest(cpu) && phase > 2 * QUIET_TICKS &&
	       phase < POKE_TICKS - QUIET_TICKS;
}

/* As Linux does it: a breakpoint first, then the tail, then the first byte. */
static void poke_site(struct cpu *cpu, enum entry site, uint8_t opcode, uint64_t target)
{
	struct place place = entry_of(&cpu->computer->host.kernel, site);
	uint8_t *text = (uint8_t *)place.mapping->image->text.data + op_at(place)->offset;
	uint64_t address = address_of(place);
	uint8_t wanted[SITE_SIZE] = { 0x0f, 0x1f, 0x44, 0x00, 0x00 };
	const uint8_t breakpoint = 0xcc;

	if (opcode) {
		int32_t distance = (int32_t)(target - address - SITE_SIZE);

		wanted[0] = opcode;
		memcpy(wanted + 1, &distance, sizeof(distance));
	}
	record_text_poke(cpu, address, text, 1, &breakpoint, 1);
	record_text_poke(cpu, address + 1, text + 1, SITE_SIZE - 1, wanted + 1, SITE_SIZE - 1);
	record_text_poke(cpu, address, &breakpoint, 1, wanted, 1);
	memcpy(text, wanted, SITE_SIZE);
}

static void flip_label(struct cpu *cpu)
{
	struct computer *computer = cpu->computer;
	struct place target = entry_of(&computer->host.kernel, ENTRY_JUMP_LABEL);

	target.op = op_at(target)->target;
	computer->label_on = !computer->label_on;
	poke_site(cpu, ENTRY_JUMP_LABEL, computer->label_on ? 0xe9 : 0, address_of(target));
}

/* Each trampoline has other code at the same address. */
static void add_trampoline(struct cpu *cpu)
{
	struct computer *computer = cpu->computer;
	struct image *image = add_image(computer, "ftrace_trampoline");

	generate_functions(image, "trampoline", 0, false);
	image->entries[ENTRY_MAIN] = image->functions[image->function_count - 1].first_op;
	computer->trampoline = (struct mapping){ image, TRAMPOLINE_ADDRESS };
	record_trampoline(cpu, false);
	record_text_poke(cpu, TRAMPOLINE_ADDRESS, NULL, 0, image->text.data, image->text.length);
	poke_site(cpu, ENTRY_CALL_SITE, 0xe8,
		  address_of(entry_of(&computer->trampoline, ENTRY_MAIN)));
	computer->call_on = true;
}

static void remove_trampoline(struct cpu *cpu)
{
	const struct auxflow_text *text = &cpu->computer->trampoline.image->text;

	poke_site(cpu, ENTRY_CALL_SITE, 0, 0);
	record_text_poke(cpu, TRAMPOLINE_ADDRESS, text->data, text->length, NULL, 0);
	record_trampoline(cpu, true);
	cpu->computer->call_on = false;
}

void poke_if_due(struct cpu *cpu)
{
	struct computer *computer = cpu->computer;

	if (computer->pokes == MOST_POKES ||
	    cpu->time < computer->start + (uint64_t)(computer->pokes + 1) * POKE_TICKS)
		return;
	if (computer->pokes++ % 2)
		flip_label(cpu);
	else if (computer->call_on)
		remove_trampoline(cpu);
	else
		add_trampoline(cpu);
}
