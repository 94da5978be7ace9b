#include "pt/fast/worker.h"

#include "pt/fast/fast.h"

#include <stdlib.h>

void pt_fast_free(struct pt_fast *fast)
{
	if (fast)
		code_walker_free(&fast->walker);
	free(fast);
}

static struct code_options options_of(const struct pt_config *config)
{
	const struct aux_config *aux = config->aux;

	return (struct code_options){
		.branch_flags =
			pt_wants_all_branches(config) ? UINT32_MAX : aux->needs.branch_flags,
		.function_jumps = aux->needs.function_jumps,
		.inlined_jumps = aux->needs.inlined_jumps,
		.each_instruction = pt_samples_every_instruction(config),
		.kernel_start = aux->kernel_start,
		.avoided = { aux->switch_ip, aux->switch_hook },
	};
}

/* All that a worker remembers points into one code cache, so it starts afresh with the next. */
void pt_fast_prepare(struct pt_fast **fast, struct pt_decoder *d)
{
	if (!*fast || (*fast)->walker.cache != d->buffer->code) {
		pt_fast_free(*fast);
		*fast = auxflow_alloc_written(1, sizeof(**fast));
	}
	if (!*fast || !code_walker_attach(&(*fast)->walker, d->buffer->code, &(*fast)->options))
		return;
	(*fast)->options = options_of(d->config);
	code_relocator_begin(&(*fast)->relocator, &d->buffer->arena);
	d->fast = *fast;
	d->memo = &(*fast)->memo;
}
