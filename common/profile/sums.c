/* SPDX-License-Identifier: Apache-2.0 */
#include "common/profile/sums.h"

#include "common/profile/chunk.h"

_Static_assert(SEGMENT_MAX_IDS <= 1 << 22 && PROFILE_MAX_EVENTS <= 1 << 5 &&
                       STACK_N_STATES <= 1 << 5,
               "a key holds them");

void sums_deinit(struct sums *sums)
{
	array_deinit(&sums->rows);
	array_deinit(&sums->by_path);
	idmap_deinit(&sums->more_rows);
	array_deinit(&sums->stand_ins);
	interner_deinit(&sums->likenesses);
	array_deinit(&sums->firsts);
}

/* A segment stores each string once, so a pointer stands for its text. */
static uint32_t find_likeness(struct sums *sums, const struct profile_segment *segment, uint32_t id)
{
	const struct profile_process *process = &segment->processes.items[id];
	const char *const texts[] = { process->comm, process->exe,       process->cgroup,
		                      process->unit, process->container, process->pod };

	if (sums->grain == PROFILE_BY_PROCESS)
		return interner_add(&sums->likenesses, &id, sizeof(id));
	return interner_add(&sums->likenesses, texts, sizeof(texts));
}

int sums_follow(struct sums *sums, const struct profile_segment *segment)
{
	while (sums->stand_ins.n < segment->threads.n) {
		uint32_t thread = (uint32_t)sums->stand_ins.n;

		if (sums->grain != PROFILE_BY_THREAD) {
			uint32_t id = find_likeness(sums, segment,
			                            segment->threads.items[thread].process);

			if (id == 0 ||
			    (id > sums->firsts.n && array_push(&sums->firsts, thread) < 0))
				return -ENOMEM;
			thread = sums->firsts.items[id - 1];
		}
		if (array_push(&sums->stand_ins, thread) < 0)
			return -ENOMEM;
	}
	if (array_reserve(&sums->by_path, segment->paths.n - sums->by_path.n) < 0)
		return -ENOMEM;
	while (sums->by_path.n < segment->paths.n)
		sums->by_path.items[sums->by_path.n++] = 0;
	return 0;
}

/* Returns NULL if memory ran out. There is room for one more row. */
static __attribute__((noinline)) struct sum *find_row(struct sums *sums, union sum_key key)
{
	uint32_t *first = &sums->by_path.items[key.path];
	uint32_t id = *first ? idmap_get(&sums->more_rows, key.word) : 0;

	if (id == 0) {
		id = (uint32_t)sums->rows.n + 1;
		if (*first == 0)
			*first = id;
		else if (idmap_put(&sums->more_rows, key.word, id) < 0)
			return NULL;
		sums->rows.items[sums->rows.n++] = (struct sum){ .key = key };
	}
	return &sums->rows.items[id - 1];
}

/* A row costs two cache misses in turn. With a pass for each, many are under way at once. */
int sums_add(struct sums *sums, const struct sum *rows, size_t n_rows)
{
	if (array_reserve(&sums->rows, n_rows) < 0)
		return -ENOMEM;

	const uint32_t *by_path = sums->by_path.items;
	struct sum *all = sums->rows.items;

	for (const struct sum *row = rows; row < rows + n_rows; row++) {
		uint32_t id = by_path[row->key.path];
		const struct sum *sum = &all[id - (id > 0)];

		__builtin_prefetch(&sum->key, 1);
		__builtin_prefetch(&sum->squares, 1);
	}
	for (const struct sum *row = rows; row < rows + n_rows; row++) {
		uint32_t id = by_path[row->key.path];
		struct sum *sum = id && all[id - 1].key.word == row->key.word
		                          ? &all[id - 1]
		                          : find_row(sums, row->key);
		if (!sum)
			return -ENOMEM;

		sum->count += row->count;
		sum->value += row->value;
		sum->squares += row->squares;
	}
	return 0;
}

void sums_take(struct sums *sums, struct profile_range extent, struct profile_sample *ret)
{
	ARRAY_FOREACH(row, &sums->rows) {
		*ret++ = (struct profile_sample){
			.time_ns = extent.since_ns,
			.span_ns = row->key.is_merged ? extent.until_ns - extent.since_ns : 0,
			.count = row->count,
			.value = row->value,
			.squares = row->squares,
			.thread = row->key.thread,
			.cpu = PROFILE_NO_CPU,
			.event = row->key.event,
			.path = row->key.path,
			.state = row->key.state,
		};
		sums->by_path.items[row->key.path] = 0;
	}
	sums->rows.n = 0;
	idmap_deinit(&sums->more_rows);
}
