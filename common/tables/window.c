/* SPDX-License-Identifier: Apache-2.0 */
#include "common/tables/window.h"

#define WORD_BYTES sizeof(uint64_t)

int window_init(struct window *window, const struct region *region)
{
	window->region_bytes = region->bytes;
	window->hints =
		calloc(region->size_bytes / sizeof(struct layout_counts), sizeof(*window->hints));
	return window->hints ? 0 : -ENOMEM;
}

void window_deinit(struct window *window)
{
	window_restart(window, 0);
	free(window->hints);
}

static uint32_t first_second_of(uint32_t last_second)
{
	return last_second - MIN(last_second, LAYOUT_WINDOW_SEC - 1);
}

void window_restart(struct window *window, uint32_t second)
{
	for (size_t i = 0; i < WINDOW_N_LOGS; i++)
		array_deinit(&window->logs[i]);
	array_deinit(&window->too_late);
	window->first_second = first_second_of(second);
}

/* Adds to an entry for the same counts in log[first, end), or else at `end`. Returns the end. */
static size_t merge(struct window *window, struct window_log *log, size_t first, size_t end,
                    struct window_entry entry)
{
	uint32_t *hint = &window->hints[entry.place / (sizeof(struct layout_counts) / WORD_BYTES)];

	if (*hint >= first && *hint < end && log->items[*hint].place == entry.place) {
		log->items[*hint].n_samples += entry.n_samples;
		log->items[*hint].value += entry.value;
		return end;
	}
	*hint = (uint32_t)end;
	log->items[end] = entry;
	return end + 1;
}

/*
 * Publications and samples out of order leave several entries for the same counts. Merging them
 * before a log grows keeps it within a small multiple of the number of rows.
 */
static void squeeze(struct window *window, struct window_log *log)
{
	size_t n_published = 0;
	for (size_t i = 0; i < log->n_published; i++)
		n_published = merge(window, log, 0, n_published, log->items[i]);

	size_t n = n_published;
	for (size_t i = log->n_published; i < log->n; i++)
		n = merge(window, log, n_published, n, log->items[i]);

	log->n_published = n_published;
	log->n = n;
}

struct window_log *window_prepare(struct window *window, uint32_t second, size_t n_entries)
{
	struct window_log *log = second < window->first_second
	                                 ? &window->too_late
	                                 : &window->logs[second % WINDOW_N_LOGS];

	if (log->n + n_entries > log->capacity) {
		squeeze(window, log);
		if (array_reserve(log, n_entries + log->n / 2) < 0)
			return NULL;
	}
	return log;
}

void window_add(struct window *window, struct window_log *log, const struct layout_counts *counts,
                struct layout_count amount)
{
	struct window_entry entry = {
		.place = (uint32_t)(((const char *)counts - window->region_bytes) / WORD_BYTES),
		.n_samples = (uint32_t)amount.n_samples,
		.value = amount.value,
	};

	log->n = merge(window, log, log->n_published, log->n, entry);
}

static struct layout_count *count_of(const struct window *window, const struct window_entry *entry,
                                     enum layout_span span)
{
	struct layout_counts *counts = (void *)(window->region_bytes + entry->place * WORD_BYTES);

	return &counts->spans[span];
}

static void add_new_entries(struct window *window, struct window_log *log, enum layout_span span)
{
	for (size_t i = log->n_published; i < log->n; i++) {
		struct layout_count *count = count_of(window, &log->items[i], span);

		count->n_samples += log->items[i].n_samples;
		count->value += log->items[i].value;
	}
}

static void retire(struct window *window, struct window_log *log)
{
	ARRAY_FOREACH(entry, log) {
		struct layout_count *count = count_of(window, entry, LAYOUT_WINDOW);

		count->n_samples -= entry->n_samples;
		count->value -= entry->value;
	}
	/* The next second will need about as much; what a burst needed is given back. */
	if (log->capacity > 4 * log->n)
		array_deinit(log);
	log->n = 0;
	log->n_published = 0;
}

static void forward(struct window_entry *entry, const struct region *region)
{
	uint64_t offset = entry->place * WORD_BYTES;
	enum layout_section_id id = LAYOUT_N_TABLES - 1;

	while (region->sections[id].offset > offset)
		id--;

	const struct layout_section *section = &region->sections[id];
	uint32_t row = (uint32_t)((offset - section->offset) / section->row_bytes);
	const uint64_t *serial = region_row(region, id, row);
	if (*serial == 0)
		entry->place -= row * (uint32_t)(section->row_bytes / WORD_BYTES);
}

void window_forward(struct window *window, const struct region *region)
{
	for (struct window_log *log = window->logs; log < window->logs + WINDOW_N_LOGS; log++)
		ARRAY_FOREACH(entry, log)
			forward(entry, region);
}

void window_publish(struct window *window, uint32_t second)
{
	for (struct window_log *log = window->logs; log < window->logs + WINDOW_N_LOGS; log++) {
		add_new_entries(window, log, LAYOUT_WINDOW);
		add_new_entries(window, log, LAYOUT_SINCE_START);
		log->n_published = log->n;
	}
	add_new_entries(window, &window->too_late, LAYOUT_SINCE_START);
	array_deinit(&window->too_late);

	uint32_t first_second = first_second_of(second);
	uint32_t n_passed = MIN(first_second - window->first_second, WINDOW_N_LOGS);
	for (uint32_t i = 0; i < n_passed; i++)
		retire(window, &window->logs[(window->first_second + i) % WINDOW_N_LOGS]);
	window->first_second = first_second;
}
