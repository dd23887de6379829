/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/unwind/expression.h"

#include <dwarf.h>

#define MAX_DEPTH 32
#define MAX_STEPS 256

struct machine {
	struct walk *walk;
	uint64_t values[MAX_DEPTH];
	size_t depth;
	bool failed;
};

static void push(struct machine *machine, uint64_t value)
{
	if (machine->depth < MAX_DEPTH)
		machine->values[machine->depth++] = walk_word(machine->walk, value);
	else
		machine->failed = true;
}

static uint64_t peek(struct machine *machine, uint64_t from_top)
{
	if (from_top < machine->depth)
		return machine->values[machine->depth - 1 - from_top];
	machine->failed = true;
	return 0;
}

static uint64_t pop(struct machine *machine)
{
	uint64_t value = peek(machine, 0);

	machine->depth -= machine->depth > 0;
	return value;
}

static int64_t as_signed(const struct machine *machine, uint64_t value)
{
	return machine->walk->arch->word_bytes == 4 ? (int32_t)value : (int64_t)value;
}

static void push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
	uint64_t value = 0;

	machine->failed |= !walk_register(machine->walk, number, &value);
	push(machine, value + offset);
}

static void dereference(struct machine *machine, uint64_t size_bytes)
{
	uint64_t address = pop(machine), value = 0;

	machine->failed |= size_bytes > machine->walk->arch->word_bytes ||
	                   !walk_read(machine->walk, address, size_bytes, &value);
	push(machine, value);
}

/* Moves the top value down by `n` places: DW_OP_swap and DW_OP_rot. */
static void sink_top(struct machine *machine, size_t n)
{
	uint64_t top = peek(machine, 0);

	(void)peek(machine, n);
	if (machine->failed)
		return;
	for (size_t i = 1; i <= n; i++)
		machine->values[machine->depth - i] = machine->values[machine->depth - i - 1];
	machine->values[machine->depth - 1 - n] = top;
}

static uint64_t combine(struct machine *machine, uint64_t atom, uint64_t a, uint64_t b)
{
	int64_t signed_a = as_signed(machine, a), signed_b = as_signed(machine, b);

	switch (atom) {
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_div:
		if (b == 0)
			break;
		return signed_b == -1 ? -a : (uint64_t)(signed_a / signed_b);
	case DW_OP_mod:
		if (b == 0)
			break;
		return a % b;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (uint64_t)(signed_a >> (b < 64 ? b : 63));
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_lt:
		return signed_a < signed_b;
	case DW_OP_le:
		return signed_a <= signed_b;
	case DW_OP_gt:
		return signed_a > signed_b;
	case DW_OP_ge:
		return signed_a >= signed_b;
	default:
		break;
	}
	machine->failed = true;
	return 0;
}

static void execute(struct machine *machine, const struct rule_op *op, const uint64_t *cfa)
{
	uint64_t value;

	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		push(machine, op->atom - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_consts:
		push(machine, op->number);
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		push_register(machine, op->atom - DW_OP_breg0, op->number);
		break;
	case DW_OP_bregx:
		push_register(machine, op->number, op->number2);
		break;
	case DW_OP_reg0 ... DW_OP_reg31:
		push_register(machine, op->atom - DW_OP_reg0, 0);
		break;
	case DW_OP_regx:
		push_register(machine, op->number, 0);
		break;
	case DW_OP_call_frame_cfa:
		machine->failed |= !cfa;
		push(machine, cfa ? *cfa : 0);
		break;
	case DW_OP_deref:
		dereference(machine, machine->walk->arch->word_bytes);
		break;
	case DW_OP_deref_size:
		dereference(machine, op->number);
		break;
	case DW_OP_dup:
	case DW_OP_over:
		push(machine, peek(machine, op->atom == DW_OP_over));
		break;
	case DW_OP_pick:
		push(machine, peek(machine, op->number));
		break;
	case DW_OP_drop:
		(void)pop(machine);
		break;
	case DW_OP_swap:
	case DW_OP_rot:
		sink_top(machine, op->atom == DW_OP_swap ? 1 : 2);
		break;
	case DW_OP_abs:
		value = pop(machine);
		push(machine, as_signed(machine, value) < 0 ? -value : value);
		break;
	case DW_OP_neg:
		push(machine, -pop(machine));
		break;
	case DW_OP_not:
		push(machine, ~pop(machine));
		break;
	case DW_OP_plus_uconst:
		push(machine, pop(machine) + op->number);
		break;
	case DW_OP_nop:
	case DW_OP_stack_value:
		break;
	default:
		value = pop(machine);
		push(machine, combine(machine, op->atom, pop(machine), value));
	}
}

bool expression_evaluate(struct walk *walk, const struct rule_op *ops, size_t n_ops,
                         const uint64_t *cfa, uint64_t *ret)
{
	struct machine machine = { .walk = walk };
	uint64_t next = 0;

	for (unsigned n_steps = 0; next < n_ops && n_steps < MAX_STEPS && !machine.failed;
	     n_steps++) {
		const struct rule_op *op = &ops[next++];

		if (op->atom != DW_OP_skip && op->atom != DW_OP_bra)
			execute(&machine, op, cfa);
		else if (op->atom == DW_OP_skip || pop(&machine) != 0)
			next = op->number;
	}
	*ret = pop(&machine);
	return next == n_ops && !machine.failed;
}
