/* SPDX-License-Identifier: Apache-2.0 */
#include "common/profile/columns.h"

#include <assert.h>

#include "common/profile/chunk.h"

/* Every table numbers its fields alike. */
enum {
	FIELD_N_ROWS = 1,
	FIELD_FIRST_ID = 2,
};

int columns_add_row(struct columns *columns, const uint64_t *cells, size_t n_cells)
{
	if (array_reserve(&columns->cells, n_cells) < 0)
		return -ENOMEM;
	memcpy(columns->cells.items + columns->cells.n, cells, n_cells * sizeof(*cells));
	columns->cells.n += n_cells;
	columns->n_rows++;
	return 0;
}

static void set_member(ProtobufCMessage *message, size_t offset, const void *value, size_t size)
{
	memcpy((char *)message + offset, value, size);
}

static int encode_column(const struct columns *columns, size_t index,
                         const ProtobufCFieldDescriptor *field, ProtobufCMessage *table)
{
	size_t n = columns->n_rows, width = columns->cells.n / n;
	uint64_t *numbers = calloc(n, sizeof(*numbers));
	uint64_t previous = 0;

	assert(index < width);
	if (!numbers)
		return -ENOMEM;
	for (size_t row = 0; row < n; row++) {
		uint64_t cell = columns->cells.items[row * width + index];

		numbers[row] = field->type == PROTOBUF_C_TYPE_SINT64 ? cell - previous : cell;
		previous = cell;
	}
	while (n > 0 && numbers[n - 1] == (n > 1 ? numbers[n - 2] : 0))
		n--;

	set_member(table, field->offset, &numbers, sizeof(numbers));
	set_member(table, field->quantifier_offset, &n, sizeof(n));
	return 0;
}

static int encode_table(const struct columns *columns, ProtobufCMessage *table)
{
	size_t n_columns = 0;

	for (unsigned i = 0; i < table->descriptor->n_fields; i++) {
		const ProtobufCFieldDescriptor *field = &table->descriptor->fields[i];

		if (field->id == FIELD_N_ROWS)
			set_member(table, field->offset, &columns->n_rows, sizeof(uint32_t));
		else if (field->id == FIELD_FIRST_ID)
			set_member(table, field->offset, &columns->first_id, sizeof(uint32_t));
		else if (encode_column(columns, n_columns++, field, table) < 0)
			return -ENOMEM;
	}
	return 0;
}

int columns_encode(struct columns *tables, ProtobufCMessage *parent)
{
	for (unsigned i = 0; i < parent->descriptor->n_fields; i++) {
		const ProtobufCFieldDescriptor *field = &parent->descriptor->fields[i];
		if (field->type != PROTOBUF_C_TYPE_MESSAGE)
			continue;

		struct columns *columns = tables++;
		if (columns->n_rows == 0)
			continue;

		void *table = chunk_message_new(field->descriptor);
		if (!table)
			return -ENOMEM;
		set_member(parent, field->offset, &table, sizeof(table));
		if (encode_table(columns, table) < 0)
			return -ENOMEM;
		array_deinit(&columns->cells);
		columns->n_rows = 0;
	}
	return 0;
}
