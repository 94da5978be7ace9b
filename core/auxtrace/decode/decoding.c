#include "auxtrace/decode/decoding.h"

#include <assert.h>

int aux_decode(struct aux_decoding *decoding, struct aux_state *state)
{
	const struct auxflow_aux_decoder *decoder = &decoding->config->decoder;

	decoding->position = &state->position;
	decoding->shown.kernel_start = decoding->config->kernel_start;
	decoding->shown.trace_nr = state->position.trace_nr;
	decoding->segment = SIZE_MAX;
	decoding->pauses = false;
	if (decoder->decode(decoder->self, state->own, &decoding->shown) || decoding->failed ||
	    step_buffer_make_room(decoding->buffer) < 0)
		return -1;
	step_buffer_terminate(decoding->buffer);
	return 0;
}

const struct auxflow_space *aux_space_of(struct aux_decoding *decoding, uint8_t domain,
					 enum code_error *why)
{
	*why = CODE_NO_THREAD;
	return decoding->owner ? aux_owner_space(decoding->owner, domain, why)
			       : decoding->prediction->spaces[domain];
}

enum code_error aux_enter_space(struct aux_decoding *decoding, uint8_t domain)
{
	bool known = decoding->has_space && decoding->domain == domain;
	enum code_error why;

	if (known && decoding->space)
		return CODE_OK;

	const struct auxflow_space *space = aux_space_of(decoding, domain, &why);

	decoding->space = space;
	decoding->domain = domain;
	decoding->has_space = true;
	if (!decoding->owner && !known)
		*step_buffer_new_note(decoding->buffer, 0) = (struct step_note){
			.kinds = NOTE_SPACE,
			.domain = domain,
			.value = space ? auxflow_space_id(space) : 0,
		};
	return space ? CODE_OK : why;
}

void aux_follow_predictions(struct aux_decoding *decoding, struct step_note *note, uint64_t time)
{
	const struct aux_prediction *next = decoding->prediction + 1;

	while (next < decoding->predictions_end && next->time <= time)
		next++;
	decoding->prediction = next - 1;
	decoding->time_limit = next < decoding->predictions_end ? next->time : UINT64_MAX;
	if (decoding->has_space &&
	    decoding->space != decoding->prediction->spaces[decoding->domain]) {
		decoding->has_space = false;
		note->kinds |= NOTE_LEAVES_SPACE;
	}
}

uint16_t aux_switch_notes(const struct aux_config *config, const struct auxflow_edge *branch,
			  bool was_tracing)
{
	uint16_t kinds = 0;

	assert(config->switch_ip);
	if (aux_is_switch(config, branch->to, branch->flags))
		kinds = NOTE_SWITCH;
	else if (!branch->to || !was_tracing)
		kinds = branch->to ? NOTE_TRACE_ON : NOTE_TRACE_OFF;
	if (branch->to && branch->to == config->switch_hook && branch->flags & AUXFLOW_FLAG_CALL)
		kinds |= NOTE_SWITCH_HOOK;
	return kinds;
}
