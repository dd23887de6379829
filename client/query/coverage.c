/* SPDX-License-Identifier: Apache-2.0 */
#include "client/query/coverage.h"

#include "common/macro.h"

static bool ranges_touch(struct profile_range a, struct profile_range b)
{
	return a.since_ns <= b.until_ns && b.since_ns <= a.until_ns;
}

int coverage_add(struct coverage *coverage, struct profile_range range)
{
	if (profile_range_is_empty(range))
		return 0;
	coverage->run_ns += range.until_ns - range.since_ns;
	coverage->longest_run_ns = MAX(coverage->longest_run_ns, coverage->run_ns);

	if (coverage->n == 0 || !ranges_touch(coverage->items[coverage->n - 1], range))
		return array_push(coverage, range);
	profile_range_include(&coverage->items[coverage->n - 1], range);
	return 0;
}

void coverage_begin_run(struct coverage *coverage)
{
	coverage->run_ns = 0;
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct profile_range *)a)->since_ns,
	               ((const struct profile_range *)b)->since_ns);
}

void coverage_finish(struct coverage *coverage)
{
	size_t n = 0;

	array_sort(coverage, compare_starts);
	ARRAY_FOREACH(range, coverage) {
		if (n > 0 && ranges_touch(coverage->items[n - 1], *range))
			profile_range_include(&coverage->items[n - 1], *range);
		else
			coverage->items[n++] = *range;
	}
	coverage->n = n;
}

uint64_t coverage_within_ns(const struct coverage *coverage, struct profile_range range)
{
	size_t first = array_count_while(coverage, each, each->until_ns <= range.since_ns);
	uint64_t total_ns = 0;

	for (size_t i = first; i < coverage->n && coverage->items[i].since_ns < range.until_ns; i++)
		total_ns += MIN(coverage->items[i].until_ns, range.until_ns) -
		            MAX(coverage->items[i].since_ns, range.since_ns);
	return total_ns;
}

uint64_t coverage_total_ns(const struct coverage *coverage)
{
	uint64_t union_ns = coverage_within_ns(coverage, PROFILE_ALL_TIME);

	return MAX(union_ns, coverage->longest_run_ns);
}
