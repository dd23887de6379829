/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/unwind/job.h"

/* The usual kernel.perf_event_max_stack. A chain of just this length was most likely cut. */
#define CHAIN_LIMIT 127

#define KERNEL_HALF (UINT64_C(1) << 63)

static inline void push_site(struct job *job, struct site site)
{
	if (job->sites.n >= job->client->max_depth)
		job->sample.state = STACK_DEPTH_LIMIT;
	else if (array_push(&job->sites, site) < 0)
		job->sample.state = STACK_QUEUE_FULL;
}

static struct site kernel_frame(struct sources *sources, const struct record *record, size_t index)
{
	/* A precise event knows the leaf better than the chain, which starts at the interrupt. */
	uint64_t address = index == 0 ? record->sample.ip : record->sample.kernel_chain[index] - 1;

	return kernel_find(&sources->kernel, address, record->time_ns);
}

uint32_t sources_kernel_traits(struct sources *sources, const struct record *record)
{
	uint32_t traits = 0;

	for (size_t i = 0; i < MAX(record->sample.n_kernel, 1); i++)
		traits |= kernel_frame(sources, record, i).span->function->traits;
	return traits;
}

static bool has_trait(const struct job *job, enum kernel_trait trait)
{
	ARRAY_FOREACH(site, &job->sites) {
		if (site_function(site)->traits & trait)
			return true;
	}
	return false;
}

static bool begin_walk(struct job *job, const struct sources *sources,
                       const struct record_sample *sample)
{
	const struct arch *arch = NULL;

	if (sample->registers_abi == PERF_SAMPLE_REGS_ABI_64)
		arch = sources->family.wide;
	else if (sample->registers_abi == PERF_SAMPLE_REGS_ABI_32)
		arch = sources->family.narrow;
	if (!arch)
		return false;
	job->machine = arch->machine;
	return walk_init(&job->walk, arch, sample);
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

	/* A task that has given up its memory, or a worker of io_uring, has no user stack. */
	if (has_trait(job, KERNEL_EXIT) || walk_pc(&job->walk) == 0)
		return STACK_COMPLETE;
	/* The registers are still the old program's, and may point anywhere in the new one. */
	return has_trait(job, KERNEL_EXEC) ? STACK_EXEC : STACK_NONE;
}

static void plan(struct job *job, struct sources *sources, const struct record *record)
{
	const struct record_sample *sample = &record->sample;
	bool wants_stack = job->client->wants_stacks;
	bool can_walk = wants_stack && begin_walk(job, sources, sample);
	enum job_phase user_phase = can_walk ? JOB_WALK : JOB_CHAIN;

	job->phase = job->after_leaf = JOB_BRANCHES;
	if (sample->in_guest) {
		push_site(job, atlas_unknown(sources->nowhere));
	} else if (sample->in_kernel) {
		for (size_t i = 0; i == 0 || (wants_stack && i < sample->n_kernel); i++)
			push_site(job, kernel_frame(sources, record, i));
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

/* The sample is the new program's, but its user frames are those of the old one. */
static void walk_from_exec(struct job *job, const struct sources *sources,
                           const struct exec_call *call)
{
	if (!begin_walk(job, sources, &call->sample))
		return;
	if (job->space != call->space)
		persona_settle(job->sample.persona, job->space);
	space_unref(job->space);
	job->space = space_ref(call->space);
	job->sample.state = STACK_NONE;
	job->phase = JOB_WALK;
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
	job->machine = sources->family.wide ? sources->family.wide->machine : 0;
	job->sites.n = job->branches.n = job->n_user_sites = 0;
	job->has_leaf_twice = job->has_lost_stack = false;

	for (size_t i = 0; i < sample->n_branches; i++)
		(void)array_push(&job->branches,
		                 (struct unwound_branch){ .entry = sample->branches[i] });
	plan(job, sources, record);
	if (job->sample.state == STACK_EXEC && task->exec_call)
		walk_from_exec(job, sources, task->exec_call);
}

/* Addresses that are looked up in one atlas, without a thought for their mapping. */
struct window {
	struct space_range range;
	uint64_t to_offset;
	struct atlas *atlas;
};

/* One call of job_advance(). */
struct pass {
	struct job *job;
	struct sources *sources;
	struct seeker seeker;
	struct window windows[2]; /* the latest first: stacks go back and forth between two files */
};

static struct spot look_up_mapping(struct pass *pass, uint64_t address)
{
	struct sources *sources = pass->sources;
	struct space_range range;
	const struct mapping *mapping = space_find(pass->job->space, address, &range);

	if (!mapping || !mapping->file)
		return (struct spot){ .cause = STACK_NO_MAPPING };
	if (mapping->file->kind == MAPPING_UPROBES)
		return (struct spot){ .cause = STACK_URETPROBE };
	if (mapping->file->kind == MAPPING_ANONYMOUS)
		return generated_find(&sources->generated, &pass->seeker, address);

	struct spot spot = library_find(&sources->library, &pass->seeker, mapping, address);
	if (spot.atlas) {
		pass->windows[1] = pass->windows[0];
		pass->windows[0] =
			(struct window){ range, mapping->offset - mapping->start, spot.atlas };
	}
	if (spot.cause != STACK_NO_RULE || !spot.site.span)
		return spot;

	/* Some compilers keep their code in a file, so as to map it twice. */
	struct spot named = generated_find(&sources->generated, &pass->seeker, address);
	if (named.site.span && strcmp(site_function(&named.site)->name, PROFILE_UNKNOWN) == 0)
		named.site = spot.site;
	return named;
}

static inline __attribute__((always_inline)) struct spot look_up(struct pass *pass,
                                                                 uint64_t address)
{
	struct spot spot = { 0 };

	for (const struct window *window = pass->windows; window < pass->windows + 2; window++)
		if (address >= window->range.start && address < window->range.end &&
		    (spot.rule =
		             atlas_find(window->atlas, address + window->to_offset, &spot.site)))
			return spot;
	return look_up_mapping(pass, address);
}

static inline void add_user_site(struct job *job, const struct site *site)
{
	bool is_leaf_again = job->has_leaf_twice && job->sites.n > 0 && site->span &&
	                     site_function(site)->key == site_function(job->sites.items)->key;

	job->has_leaf_twice = false;
	if (job->n_user_sites++ == 0)
		__builtin_prefetch(site->span);
	if (site->span && !is_leaf_again)
		push_site(job, *site);
}

/* For an address that needs a site, come what may. It has no span while it is awaited. */
static struct site find_site(struct pass *pass, uint64_t address)
{
	struct spot spot = look_up(pass, address);

	return spot.site.span || spot_is_awaited(&spot) ? spot.site
	                                                : atlas_unknown(pass->sources->nowhere);
}

static bool find_leaf(struct pass *pass)
{
	struct site site = find_site(pass, pass->job->ip);

	if (site.span)
		push_site(pass->job, site);
	return site.span;
}

/* An address in no mapping says more about how it was arrived at than about the mappings. */
static enum stack_state cause_of_no_mapping(const struct job *job)
{
	const struct origin *origin = job->space ? job->space->origin : NULL;
	const struct mapping *at_pc = space_find(job->space, walk_pc(&job->walk), NULL);

	/* A return probe's trampoline is the first byte of its mapping. */
	if (at_pc && at_pc->file && at_pc->file->kind == MAPPING_UPROBES)
		return STACK_URETPROBE;
	if (job->walk.is_leaf)
		return has_trait(job, KERNEL_EXEC) ? STACK_EXEC : STACK_NO_MAPPING;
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

		if (spot_is_awaited(&spot))
			return false;
		add_user_site(job, &spot.site);
		if (*state != STACK_NONE)
			break;
		if (spot.cause != STACK_NONE || !spot.rule)
			*state = spot.cause == STACK_NO_MAPPING ? cause_of_no_mapping(job)
			                                        : spot.cause;
		else if (job->has_lost_stack && spot.rule->kind != RULE_ROOT)
			*state = STACK_QUEUE_FULL;
		else
			*state = walk_step(&job->walk, spot.rule);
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

		if (spot_is_awaited(&spot))
			return false;
		add_user_site(job, &spot.site);
		/* Without the last frame's rule, nobody can say whether it is a root. */
		if (job->n_user_sites == job->n_chain && spot.cause != STACK_NONE &&
		    spot.cause == pass->seeker.impatience)
			*state = spot.cause;
		else if (!spot.rule)
			*state = i == 0 || spot.cause != STACK_NO_MAPPING ? spot.cause
			                                                  : STACK_FRAME_POINTER;
		else if (*state == STACK_NONE && spot.rule->kind == RULE_ROOT)
			*state = STACK_COMPLETE;
	}
	if (*state == STACK_NONE && job->has_lost_stack)
		*state = STACK_QUEUE_FULL;
	else if (*state == STACK_NONE)
		*state = job->sites.n == CHAIN_LIMIT ? STACK_DEPTH_LIMIT : STACK_FRAME_POINTER;
	return true;
}

static bool find_branch_end(struct pass *pass, uint64_t address, struct site *site)
{
	if (!site->span && address >= KERNEL_HALF)
		*site = kernel_find(&pass->sources->kernel, address, pass->seeker.time_ns);
	else if (!site->span)
		*site = find_site(pass, address);
	return site->span;
}

/* They do not depend on each other, so all are asked about at once. */
static bool find_branches(struct pass *pass)
{
	bool is_done = true;

	ARRAY_FOREACH(branch, &pass->job->branches) {
		is_done &= find_branch_end(pass, branch->entry.from, &branch->from);
		is_done &= find_branch_end(pass, branch->entry.to, &branch->to);
	}
	return is_done;
}

static void finish(struct job *job, struct sources *sources)
{
	if (job->sites.n == 0)
		push_site(job, atlas_unknown(sources->nowhere));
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
		            .machine = job->machine,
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
