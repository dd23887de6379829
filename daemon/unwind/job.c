/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/unwind/job.h"

/* The usual kernel.perf_event_max_stack. A chain of just this length was most likely cut. */
#define CHAIN_LIMIT 127

#define KERNEL_HALF (UINT64_C(1) << 63)

static void push_site(struct job *job, struct site *site)
{
	if (job->sites.n >= job->client->max_depth)
		job->sample.state = STACK_DEPTH_LIMIT;
	else if (array_push(&job->sites, site) < 0)
		job->sample.state = STACK_QUEUE_FULL;
}

/* Visits the kernel's frames, leaf first; with a job, adds their sites to it. */
static uint32_t visit_kernel_frames(struct sources *sources, const struct record *record,
                                    size_t n_frames, struct job *job)
{
	const struct record_sample *sample = &record->sample;
	uint32_t traits = 0;

	for (size_t i = 0; i < MAX(n_frames, 1); i++) {
		/* A precise event knows the leaf better than the chain, which starts at the
		 * interrupt. */
		uint64_t address = i == 0 ? sample->ip : sample->kernel_chain[i] - 1;
		struct site *site = kernel_find(&sources->kernel, address, record->time_ns);

		traits |= site->function->traits;
		if (job)
			push_site(job, site);
	}
	return traits;
}

uint32_t sources_kernel_traits(struct sources *sources, const struct record *record)
{
	return visit_kernel_frames(sources, record, record->sample.n_kernel, NULL);
}

static bool begin_walk(struct job *job, const struct sources *sources,
                       const struct record_sample *sample)
{
	const struct arch *arch = NULL;

	if (sample->registers_abi == PERF_SAMPLE_REGS_ABI_64)
		arch = sources->family.wide;
	else if (sample->registers_abi == PERF_SAMPLE_REGS_ABI_32)
		arch = sources->family.narrow;
	return arch && walk_init(&job->walk, arch, sample);
}

/* How the stack of a sample in the kernel ends, or STACK_NONE if it goes on in user space. */
static enum stack_state kernel_stack_state(const struct job *job,
                                           const struct record_sample *sample, bool can_walk)
{
	if (sample->n_kernel == CHAIN_LIMIT)
		return STACK_DEPTH_LIMIT;
	if (!can_walk && sample->n_user == 0 && sample->registers_abi != PERF_SAMPLE_REGS_ABI_NONE)
		return STACK_NO_RULE;
	if (!can_walk)
		return sample->n_user == 0 ? STACK_COMPLETE : STACK_NONE;
	if (sample->stack_bytes > 0)
		return STACK_NONE;

	/* A task that has given up its memory, and io_uring's workers, are as kernel threads are.
	 */
	if ((job->kernel_traits & KERNEL_EXIT) || walk_pc(&job->walk) == 0)
		return STACK_COMPLETE;
	/* The registers are still the old program's, and may point anywhere in the new one. */
	return job->kernel_traits & KERNEL_EXEC ? STACK_EXEC : STACK_NONE;
}

static void plan(struct job *job, struct sources *sources, const struct record *record)
{
	const struct record_sample *sample = &record->sample;
	bool wants_stack = job->client->wants_stacks;
	bool can_walk = wants_stack && begin_walk(job, sources, sample);
	enum job_phase user_phase = can_walk ? JOB_WALK : JOB_CHAIN;

	job->phase = job->after_leaf = JOB_BRANCHES;
	if (sample->in_guest) {
		push_site(job, &sources->nowhere->unknown);
	} else if (sample->in_kernel) {
		job->kernel_traits = visit_kernel_frames(sources, record,
		                                         wants_stack ? sample->n_kernel : 1, job);
		if (!wants_stack || sample->n_kernel == 0 || job->sample.state != STACK_NONE)
			return;
		job->sample.state = kernel_stack_state(job, sample, can_walk);
		if (job->sample.state == STACK_NONE)
			job->phase = user_phase;
	} else if (!can_walk && (!wants_stack || sample->n_user == 0)) {
		job->phase = JOB_LEAF;
	} else if (sample->ip == (can_walk ? walk_pc(&job->walk) : sample->user_chain[0])) {
		job->phase = user_phase;
	} else {
		job->phase = JOB_LEAF;
		job->after_leaf = user_phase;
		job->has_leaf_twice = true;
	}
}

void job_begin(struct job *job, struct sources *sources, struct unwind_client *client,
               const struct record *record, const struct task *task)
{
	const struct record_sample *sample = &record->sample;

	job->client = client;
	job->sample = (struct unwound){
		.time_ns = record->time_ns,
		.value = sample->value,
		.event = sample->event,
		.cpu = record->cpu,
		.tid = task->tid,
		.probe = sample->probe,
		.function = sample->function,
		.stack_pointer = sample->stack_pointer,
		.persona = persona_ref(task->persona),
	};
	memcpy(job->sample.thread_name, task->thread_name, TASK_NAME_BYTES);
	job->space = space_ref(task->space);
	job->ip = sample->ip;
	job->chain = sample->user_chain;
	job->n_chain = sample->n_user;
	job->walk.arch = sources->family.wide;
	job->sites.n = job->branches.n = job->n_user_sites = 0;
	job->kernel_traits = 0;
	job->has_leaf_twice = job->has_lost_stack = false;

	for (size_t i = 0; i < sample->n_branches; i++)
		(void)array_push(&job->branches,
		                 (struct unwound_branch){ .entry = sample->branches[i] });
	plan(job, sources, record);
}

/* One call of job_advance(). */
struct pass {
	struct job *job;
	struct sources *sources;
	struct seeker seeker;
	const struct mapping
		*mapping; /* that of the last address, which is likely the next one's */
};

static struct spot look_up(struct pass *pass, uint64_t address)
{
	const struct mapping *mapping = pass->mapping;
	struct sources *sources = pass->sources;
	const struct space *space = pass->job->space;

	/* Later mappings may cover parts of an origin's, so there the last one is no shortcut. */
	if (!mapping || address < mapping->start || address >= mapping->end ||
	    (space->origin && space->mappings.n > 0))
		mapping = pass->mapping = space_find(space, address);
	if (!mapping || !mapping->file)
		return (struct spot){ .cause = STACK_NO_MAPPING };
	if (mapping->file->kind == MAPPING_UPROBES)
		return (struct spot){ .cause = STACK_URETPROBE };
	if (mapping->file->kind == MAPPING_ANONYMOUS)
		return generated_find(&sources->generated, &pass->seeker, address);

	struct spot spot = library_find(&sources->library, &pass->seeker, mapping, address);
	if (spot.cause != STACK_NO_RULE || !spot.site)
		return spot;

	/* Some compilers keep their code in a file, so as to map it twice. */
	struct spot named = generated_find(&sources->generated, &pass->seeker, address);
	if (named.site && strcmp(named.site->function->name, PROFILE_UNKNOWN) == 0)
		named.site = spot.site;
	return named;
}

static void add_user_site(struct pass *pass, struct site *site)
{
	struct job *job = pass->job;
	bool is_leaf_again = job->has_leaf_twice && job->sites.n > 0 && site &&
	                     site->function->key == job->sites.items[0]->function->key;

	job->has_leaf_twice = false;
	job->n_user_sites++;
	if (site && !is_leaf_again)
		push_site(job, site);
}

static bool find_leaf(struct pass *pass)
{
	struct spot spot = look_up(pass, pass->job->ip);

	if (spot_is_awaited(spot))
		return false;
	push_site(pass->job, spot.site ? spot.site : &pass->sources->nowhere->unknown);
	return true;
}

/* An address in no mapping says more about how it was arrived at than about the mappings. */
static enum stack_state cause_of_no_mapping(const struct job *job)
{
	const struct origin *origin = job->space ? job->space->origin : NULL;

	if (job->walk.is_leaf)
		return job->sites.n > 0 && (job->kernel_traits & KERNEL_EXEC) ? STACK_EXEC
		                                                              : STACK_NO_MAPPING;
	if (origin && origin->state != ORIGIN_READ)
		return STACK_NO_MAPPING;
	return job->walk.came_by_frame_pointer ? STACK_NO_RULE : STACK_BAD_FRAME;
}

static bool walk_on(struct pass *pass)
{
	struct job *job = pass->job;
	enum stack_state *state = &job->sample.state;

	while (*state == STACK_NONE) {
		struct spot spot = look_up(pass, walk_address(&job->walk));

		if (spot_is_awaited(spot))
			return false;
		if (spot.cause == STACK_NO_MAPPING) {
			/* A return probe's trampoline is the first byte of its mapping. */
			const struct mapping *at = space_find(job->space, walk_pc(&job->walk));

			spot.cause = at && at->file && at->file->kind == MAPPING_UPROBES
			                     ? STACK_URETPROBE
			                     : cause_of_no_mapping(job);
		}
		add_user_site(pass, spot.site);
		if (*state != STACK_NONE)
			break;
		if (spot.cause != STACK_NONE || !spot.site)
			*state = spot.cause;
		else if (job->has_lost_stack && spot.site->rule->kind != RULE_ROOT)
			*state = STACK_QUEUE_FULL;
		else
			*state = walk_step(&job->walk, spot.site->rule);
	}
	return true;
}

static bool follow_chain(struct pass *pass)
{
	struct job *job = pass->job;
	enum stack_state *state = &job->sample.state;

	while (*state == STACK_NONE && job->n_user_sites < job->n_chain) {
		size_t i = job->n_user_sites;
		struct spot spot = look_up(pass, job->chain[i] - (i > 0));

		if (spot_is_awaited(spot))
			return false;
		add_user_site(pass, spot.site);
		if (!spot.site)
			*state = i == 0 || spot.cause != STACK_NO_MAPPING ? spot.cause
			                                                  : STACK_FRAME_POINTER;
		else if (*state == STACK_NONE && spot.site->rule->kind == RULE_ROOT)
			*state = STACK_COMPLETE;
	}
	if (*state == STACK_NONE && job->has_lost_stack)
		*state = STACK_QUEUE_FULL;
	else if (*state == STACK_NONE)
		*state = job->sites.n == CHAIN_LIMIT ? STACK_DEPTH_LIMIT : STACK_FRAME_POINTER;
	return true;
}

static struct site *find_branch_end(struct pass *pass, uint64_t address)
{
	if (address >= KERNEL_HALF)
		return kernel_find(&pass->sources->kernel, address, pass->seeker.time_ns);

	struct spot spot = look_up(pass, address);
	return spot.site || spot_is_awaited(spot) ? spot.site : &pass->sources->nowhere->unknown;
}

/* They do not depend on each other, so all are asked about at once. */
static bool find_branches(struct pass *pass)
{
	bool is_done = true;

	ARRAY_FOREACH(branch, &pass->job->branches) {
		if (!branch->from)
			branch->from = find_branch_end(pass, branch->entry.from);
		if (!branch->to)
			branch->to = find_branch_end(pass, branch->entry.to);
		is_done &= branch->from && branch->to;
	}
	return is_done;
}

static void finish(struct job *job, struct sources *sources)
{
	if (job->sites.n == 0)
		push_site(job, &sources->nowhere->unknown);
	job->sample.sites = job->sites.items;
	job->sample.n_sites = job->sites.n;
	job->sample.branches = job->branches.items;
	job->sample.n_branches = job->branches.n;
}

bool job_advance(struct job *job, struct sources *sources, enum stack_state impatience)
{
	struct origin *origin = job->space ? job->space->origin : NULL;
	struct pass pass = {
		.job = job,
		.sources = sources,
		.seeker = { .tasks = sources->tasks,
		            .process = &job->sample.persona->process,
		            .tid = job->sample.tid,
		            .machine = job->walk.arch ? job->walk.arch->machine : 0,
		            .time_ns = job->sample.time_ns,
		            .impatience = impatience },
	};

	if (origin_is_pending(origin) && impatience == STACK_NONE) {
		origins_read(&sources->origins, origin);
		if (origin_is_pending(origin))
			return false;
	}
	persona_settle(job->sample.persona, job->space);

	if (job->phase == JOB_LEAF) {
		if (!find_leaf(&pass))
			return false;
		job->phase = job->after_leaf;
	}
	if ((job->phase == JOB_WALK && !walk_on(&pass)) ||
	    (job->phase == JOB_CHAIN && !follow_chain(&pass)))
		return false;
	job->phase = JOB_BRANCHES;
	if (!find_branches(&pass))
		return false;
	finish(job, sources);
	return true;
}

void job_keep(struct job *job, size_t room_bytes)
{
	enum job_phase phase = job->phase == JOB_LEAF ? job->after_leaf : job->phase;
	struct stack_copy *stack = &job->walk.stack;
	const void *bytes = job->chain;
	size_t size_bytes = job->n_chain * sizeof(*job->chain);

	if (phase == JOB_BRANCHES)
		return;
	if (phase == JOB_WALK) {
		walk_trim(&job->walk);
		bytes = stack->bytes;
		size_bytes = stack->size_bytes;
	}
	if (size_bytes == 0)
		return;

	job->kept = size_bytes <= room_bytes ? malloc(size_bytes) : NULL;
	if (job->kept) {
		job->kept_bytes = size_bytes;
		job->chain = memcpy(job->kept, bytes, size_bytes);
		stack->bytes = job->kept;
		return;
	}
	/* A chain's next address is its leaf, if any is. */
	job->has_lost_stack = true;
	job->ip = phase == JOB_CHAIN && job->phase != JOB_LEAF ? job->chain[0] : job->ip;
	job->chain = &job->ip;
	job->n_chain = job->n_user_sites == 0;
	stack->size_bytes = 0;
}

void job_end(struct job *job)
{
	persona_unref(TAKE_PTR(job->sample.persona));
	space_unref(TAKE_PTR(job->space));
	free(TAKE_PTR(job->kept));
	job->kept_bytes = 0;
}

struct job *job_new(void)
{
	enum {
		USUAL_SITES = 64
	};
	CLEANUP_FREE struct job *job = calloc(1, sizeof(*job));

	/* With room from the start, every sample has a leaf. */
	return job && array_reserve(&job->sites, USUAL_SITES) == 0 ? TAKE_PTR(job) : NULL;
}

void job_free(struct job *job)
{
	if (!job)
		return;
	job_end(job);
	array_deinit(&job->sites);
	array_deinit(&job->branches);
	free(job);
}
