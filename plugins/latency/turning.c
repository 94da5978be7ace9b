/*
 * It walks backwards from code that ran more often than is typical, always along the flow that grew
 * most. The answer is the first branch that was reached about as often as ever, but went this way
 * more. If the walk comes round to where it has been, the answer is the test that ends that loop.
 */
#include "turning.h"

/* Each step of a walk looks at all stretches of the function. */
#define LONGEST_WALK 1000
#define MORE_OFTEN 0.5

struct walk {
	struct stretch *stretches;
	uint64_t visit;
	struct turning exit; /* of a loop, as far as it has been walked */
};

/* How often the branch of @stretch was reached, and how often it then went to its sequel. */
static void count_branch(const struct walk *walk, const struct stretch *stretch,
			 struct amount *reached, struct amount *taken)
{
	*reached = *taken = (struct amount){ 0 };
	for (const struct stretch *other = walk->stretches; other; other = other->next) {
		if (other->start <= stretch->branch && stretch->branch < other->end)
			amount_add(reached, other->count);
		if (other->branch == stretch->branch && other->sequel == stretch->sequel)
			amount_add(taken, other->count);
	}
}

/* The walk came from the branch of @stretch, which was @taken or not. Says if that is the one. */
static bool judge(struct walk *walk, const struct stretch *stretch, bool is_taken,
		  struct turning *answer)
{
	struct amount reached, taken;

	count_branch(walk, stretch, &reached, &taken);

	struct amount rest = { reached.now - taken.now, reached.typical - taken.typical };
	struct amount this_way = is_taken ? taken : rest, other_way = is_taken ? rest : taken;

	if (!(reached.typical > 0))
		return false;
	*answer = (struct turning){ stretch->map, stretch->branch, false, this_way };
	if (amount_extra(reached) < amount_extra(this_way) / 2)
		return amount_extra(this_way) >= MORE_OFTEN;
	if (!walk->exit.map && other_way.typical > 0 && other_way.now > 0 &&
	    amount_extra(reached) >= MORE_OFTEN && amount_extra(other_way) < MORE_OFTEN)
		walk->exit = (struct turning){ stretch->map, stretch->branch, true, reached };
	return false;
}

/* The last conditional branch from @start to before @end that some call has taken. */
static const struct stretch *branch_before(const struct walk *walk, uint64_t start, uint64_t end)
{
	const struct stretch *last = NULL;

	for (const struct stretch *stretch = walk->stretches; stretch; stretch = stretch->next)
		if (stretch->flags & AUXFLOW_FLAG_CONDITIONAL && stretch->branch >= start &&
		    stretch->branch < end && (!last || stretch->branch > last->branch))
			last = stretch;
	return last;
}

/* Of the stretches that hold @offset, or else that lead to it, the one that grew most. */
static struct stretch *grown_most(const struct walk *walk, uint64_t offset, bool leads_there)
{
	struct stretch *best = NULL;

	for (struct stretch *stretch = walk->stretches; stretch; stretch = stretch->next) {
		bool fits = leads_there ? stretch->sequel == offset
					: stretch->start <= offset && offset < stretch->end;

		if (fits && stretch->visit != walk->visit &&
		    amount_extra(stretch->count) >= MORE_OFTEN &&
		    (!best || amount_extra(stretch->count) > amount_extra(best->count)))
			best = stretch;
	}
	return best;
}

static struct turning walk_back(struct walk *walk, struct stretch *stretch, uint64_t offset)
{
	struct turning answer;

	for (size_t length = 0; stretch && length < LONGEST_WALK; length++) {
		const struct stretch *passed;

		stretch->visit = walk->visit;
		for (; (passed = branch_before(walk, stretch->start, offset));
		     offset = passed->branch)
			if (judge(walk, passed, false, &answer))
				return answer;

		/* At the head of a loop that only the slow call has, it goes on to the entry. */
		uint64_t start = stretch->start;
		struct stretch *before = grown_most(walk, start, true);

		stretch = before ? before : grown_most(walk, start, false);
		if (before && before->chooses && judge(walk, before, true, &answer))
			return answer;
		offset = before ? before->branch : start;
	}
	return walk->exit;
}

struct turning turning_to_calls(const struct path *path, uint64_t *visits)
{
	struct walk walk = { .stretches = path->parent->host->stretches, .visit = ++*visits };
	const struct call_site *most = path->sites;

	for (const struct call_site *site = most; site; site = site->next)
		most = amount_extra(site->calls) > amount_extra(most->calls) ? site : most;
	if (!most)
		return walk.exit;

	/* A call through a pointer can itself be the turning. */
	for (const struct stretch *stretch = walk.stretches; stretch; stretch = stretch->next)
		if (stretch->branch == most->offset && stretch->chooses) {
			struct amount reached, taken;

			count_branch(&walk, stretch, &reached, &taken);
			if (reached.typical > 0 &&
			    amount_extra(reached) < amount_extra(most->calls) / 2)
				return (struct turning){ stretch->map, most->offset, false,
							 most->calls };
			break;
		}
	return walk_back(&walk, grown_most(&walk, most->offset, false), most->offset);
}

static double extra_bytes(const struct stretch *stretch)
{
	return amount_extra(stretch->count) * (double)(stretch->end - stretch->start);
}

struct turning turning_to_work(const struct path *path, uint64_t *visits)
{
	struct walk walk = { .stretches = path->host->stretches, .visit = ++*visits };
	struct stretch *most = walk.stretches;

	for (struct stretch *stretch = most; stretch; stretch = stretch->next)
		most = extra_bytes(stretch) > extra_bytes(most) ? stretch : most;
	if (!most || amount_extra(most->count) < MORE_OFTEN)
		return walk.exit;

	/* The walk ends before it passes the stretch's own branch, which may be the loop's test. */
	if (most->chooses)
		judge(&walk, most, true, &(struct turning){ 0 });
	return walk_back(&walk, most, most->branch);
}
