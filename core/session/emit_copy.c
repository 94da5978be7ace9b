/* For a decoder that would rather have its steps copied than look after their memory. */
#include <auxflow/plugin.h>
#include <stdlib.h>

struct held_steps {
	struct auxflow_hold hold;
	struct auxflow_step steps[];
};

static void free_steps(struct auxflow_hold *hold)
{
	free(hold);
}

int auxflow_emit_steps(struct auxflow_session *session, const struct auxflow_origin *origin,
		       const struct auxflow_step *steps, uint32_t count,
		       struct auxflow_error *error)
{
	if (!count)
		return 0;

	struct held_steps *copy = malloc(sizeof(*copy) + count * sizeof(*steps));
	struct auxflow_hold *origin_hold;
	const struct auxflow_origin *kept =
		copy ? auxflow_origin_create(origin, &origin_hold) : NULL;

	if (!kept) {
		free(copy);
		return auxflow_out_of_memory(error);
	}
	copy->hold = (struct auxflow_hold){ .references = 1, .release = free_steps };
	memcpy(copy->steps, steps, count * sizeof(*steps));

	struct auxflow_run run = { .origin = kept, .steps = copy->steps, .count = count };
	int result = auxflow_emit_run(session, &run, &copy->hold, error);

	auxflow_hold_put(&copy->hold);
	auxflow_hold_put(origin_hold);
	return result;
}
