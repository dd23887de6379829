/* SPDX-License-Identifier: Apache-2.0 */
#include "common/profile/columns.h"

#include <assert.h>
#include <endian.h>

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

/*
 * Unpacks numbers of up to eight bytes while eight are left, with no branch on their lengths, which
 * a CPU cannot predict. Returns the index at which it stopped.
 */
static size_t unpack_short_numbers(struct packed_column *column, size_t i)
{
	const uint64_t high_bits = UINT64_C(0x8080808080808080);
	const uint8_t *bytes = column->cursor.at;
	size_t at = 0, size = column->cursor.left;
	uint64_t word;

	while (i < PACKED_COLUMN_BLOCK && at + sizeof(word) <= size) {
		memcpy(&word, bytes + at, sizeof(word));
		word = le64toh(word);

		uint64_t last_bytes = ~word & high_bits;
		if (last_bytes == 0)
			break;
		if (last_bytes == high_bits && i + sizeof(word) <= PACKED_COLUMN_BLOCK) {
#pragma GCC unroll 8
			for (size_t n = 0; n < sizeof(word); n++)
				column->block[i++] = bytes[at++];
			continue;
		}

		/* Drop what follows the number, and close the gaps between its groups of bits. */
		word &= last_bytes ^ (last_bytes - 1);
		word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
		word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
		column->block[i++] = (word & 0x0fffffff) | word >> 32 << 28;
		at += (size_t)__builtin_ctzll(last_bytes) / 8 + 1;
	}
	(void)cursor_take(&column->cursor, at);
	return i;
}

void packed_column_next_block(struct packed_column *column)
{
	size_t i = 0;

	if (column->is_constant)
		return;
	column->is_constant = column->cursor.left == 0;
	while ((i = unpack_short_numbers(column, i)) < PACKED_COLUMN_BLOCK &&
	       column->cursor.left > 0)
		column->block[i++] = cursor_varint(&column->cursor);

	uint64_t last = column->block[(i > 0 ? i : PACKED_COLUMN_BLOCK) - 1];
	while (i < PACKED_COLUMN_BLOCK)
		column->block[i++] = last;
}
