/* Random functions in layers, each calling only the layers below, and programs' main loops. */
#include "code.h"

#define LAYERS 4

/* What the function being written may call. */
struct reach {
	uint32_t callees;
	bool library;
};

static int draw_chance(struct image *image)
{
	static const uint8_t chances[] = { 3, 3, 25, 128, 230, 253, 253 };

	return chances[draw_below(&image->random, AUXFLOW_COUNT(chances))];
}

static uint32_t one_of_first(struct image *image, uint32_t count)
{
	return image->functions[draw_below(&image->random, count)].first_op;
}

uint32_t any_function(struct image *image)
{
	return one_of_first(image, image->worker_count);
}

static void write_skip(struct image *image)
{
	uint32_t skip = EMIT(image, OP_BRANCH, draw_chance(image), "\x74.");

	emit_plain(image, 4);
	land(image, skip);
}

static void write_either(struct image *image)
{
	uint32_t otherwise = emit_branch(image, OP_BRANCH, draw_chance(image));
	uint32_t join;

	emit_plain(image, 4);
	if (one_in(&image->random, 6)) {
		join = EMIT(image, OP_JUMP_INDIRECT, 0, "\xff\xe0");
		land(image, otherwise);
		emit_plain(image, 4);
		image->ops[join].target = image->op_count;
		return;
	}
	join = EMIT(image, OP_JUMP, 0, "\xeb.");
	land(image, otherwise);
	emit_plain(image, 4);
	land(image, join);
}

static void write_loop(struct image *image)
{
	uint32_t top = emit_plain(image, 5);

	if (one_in(&image->random, 2))
		write_skip(image);
	aim(image, emit_branch(image, OP_BRANCH, 128 + draw_below(&image->random, 100)), top);
}

static void write_call(struct image *image, const struct reach *reach)
{
	uint32_t choice = draw_below(&image->random, 8);

	if (choice == 0 && reach->library) {
		emit_call_indirect(image, POOL_LIBRARY);
	} else if (choice == 1) {
		uint32_t call = emit_call_indirect(image, POOL_OWN);

		image->ops[call].target = draw_below(&image->random, reach->callees);
	} else {
		emit_call(image, one_of_first(image, reach->callees));
	}
}

static void write_function(struct image *image, const struct reach *reach)
{
	for (uint32_t left = 2 + draw_below(&image->random, 4); left; left--) {
		uint32_t choice = draw_below(&image->random, reach->callees ? 10 : 5);

		emit_plain(image, 4);
		if (choice < 2)
			write_skip(image);
		else if (choice < 4)
			write_either(image);
		else if (choice < 5)
			write_loop(image);
		else
			write_call(image, reach);
	}
	emit_plain(image, 2);
	if (reach->callees && one_in(&image->random, 10))
		emit_jump(image, one_of_first(image, reach->callees));
	else
		emit_return(image);
}

void generate_functions(struct image *image, const char *prefix, uint32_t count, bool has_library)
{
	struct reach reach = { 0 };

	for (int layer = 0; layer < LAYERS; layer++) {
		for (uint32_t i = 0; i <= count / LAYERS; i++) {
			begin_function(image, "%s_%s_%u", prefix, layer ? "step" : "leaf",
				       image->worker_count++);
			image->functions[image->function_count - 1].local = i % 3 == 2;
			write_function(image, &reach);
		}
		reach = (struct reach){ image->worker_count, has_library };
		if (!layer)
			image->leaf_count = image->worker_count;
	}
}

static void write_syscall(struct image *image, enum entry service)
{
	if (image->is_32_bit)
		EMIT(image, OP_SYSCALL, service, "\xcd\x80");
	else
		EMIT(image, OP_SYSCALL, service, "\x0f\x05");
}

static void write_syscall_unless(struct image *image, enum op_kind kind, int argument,
				 enum entry service)
{
	uint32_t skip = emit_branch(image, kind, argument);

	emit_plain(image, 2);
	write_syscall(image, service);
	land(image, skip);
	emit_plain(image, 2);
}

static void write_transaction(struct image *image)
{
	uint32_t begin = EMIT(image, OP_XBEGIN, 0, "\xc7\xf8....");
	uint32_t keep, done;

	emit_plain(image, 3);
	emit_call(image, one_of_first(image, image->leaf_count));
	keep = emit_branch(image, OP_BRANCH, 200);
	EMIT(image, OP_XABORT, 0, "\xc6\xf8\xff");
	land(image, keep);
	EMIT(image, OP_XEND, 0, "\x0f\x01\xd5");
	done = EMIT(image, OP_JUMP, 0, "\xeb.");
	land(image, begin);
	emit_plain(image, 3);
	land(image, done);
}

/* A jump over a marker that perf knows, then one conditional branch for each bit of the value. */
static void write_emulated_ptwrite(struct image *image)
{
	static const char marker[] = "\x0f\x0bperf,ptwrite  ";
	uint32_t skip = emit_branch(image, OP_BRANCH, 128);
	uint32_t jump = EMIT(image, OP_EMULATED_PTWRITE, 0, "\xeb.");

	auxflow_text_string(&image->text, marker);
	land(image, jump);
	for (int bit = 0; bit < 64; bit++) {
		EMIT(image, OP_PLAIN, 0, "\xd1\xe0");
		land(image, EMIT(image, OP_BRANCH_UNLESS, IF_NEXT_BIT_CLEAR, "\x72."));
	}
	land(image, skip);
}

static void write_special_instructions(struct image *image)
{
	if (image->traits & TRAIT(TSX))
		write_transaction(image);
	if (image->traits & (TRAIT(PTWRITE) | TRAIT(PTWRITE_FUP))) {
		EMIT(image, OP_PTWRITE, 4, "\xf3\x0f\xae\xe0");
		write_skip(image);
		if (!image->is_32_bit)
			EMIT(image, OP_PTWRITE, 8, "\xf3\x48\x0f\xae\xe7");
	}
	if (image->traits & TRAIT(EMULATED_PTWRITE))
		write_emulated_ptwrite(image);
	if (image->has_plugin)
		emit_call_indirect(image, POOL_PLUGIN);
}

/* Larger programs do more between system calls, and so reach all of their code. */
static uint32_t write_work(struct image *image)
{
	uint32_t top = emit_plain(image, 3);

	for (uint32_t i = 0; i <= image->worker_count / 8; i++) {
		uint32_t skip = emit_branch(image, OP_BRANCH, i ? draw_chance(image) : 3);

		emit_call(image, any_function(image));
		land(image, skip);
		emit_plain(image, 3);
	}
	return top;
}

void generate_main(struct image *image, enum role role)
{
	uint32_t top;

	if (role == ROLE_HYPERVISOR) {
		image->entries[ENTRY_GUEST_CODE] = begin_function(image, "guest_code");
		emit_jump(image, write_work(image));
		image->entries[SERVICE_RUN_GUEST] = begin_function(image, "vcpu_thread");
		top = emit_plain(image, 3);
		write_syscall(image, SERVICE_RUN_GUEST);
		emit_call(image, any_function(image));
		emit_jump(image, top);
	}
	image->entries[ENTRY_MAIN] = begin_function(image, "main");
	top = write_work(image);
	write_special_instructions(image);
	write_syscall_unless(image, OP_BRANCH, 128, SERVICE_READ);
	write_syscall_unless(image, OP_BRANCH, role == ROLE_HYPERVISOR ? 32 : 210, SERVICE_SLEEP);
	if (role == ROLE_SHELL) {
		write_syscall_unless(image, OP_BRANCH_UNLESS, IF_MAY_FORK, SERVICE_FORK);
		write_syscall_unless(image, OP_BRANCH_UNLESS, IF_CHILD, SERVICE_EXEC);
	}
	if (role == ROLE_TOOL)
		write_syscall_unless(image, OP_BRANCH, 128, SERVICE_EXIT);
	emit_jump(image, top);
}
