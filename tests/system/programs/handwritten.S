/* SPDX-License-Identifier: Apache-2.0 */
/* x86-64 functions with unwind rules that no compiler writes. Each calls leaf() with its argument. */

.macro function name
	.globl \name
	.type \name, @function
\name:
.endm

.macro end name
	.size \name, . - \name
.endm

	.text

/* Keeps its caller's r12 in r13, and that on the stack. */
function moves_registers
	.cfi_startproc
	push %r13
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset r13, 0
	mov %r12, %r13
	.cfi_register r12, r13
	xor %r12d, %r12d
	call leaf
	mov %r13, %r12
	.cfi_same_value r12
	pop %r13
	.cfi_adjust_cfa_offset -8
	.cfi_restore r13
	ret
	.cfi_endproc
end moves_registers

function frame_in_r12
	.cfi_startproc
	push %r12
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset r12, 0
	mov %rsp, %r12
	.cfi_def_cfa_register r12
	sub $1000, %rsp
	and $-128, %rsp
	call moves_registers
	mov %r12, %rsp
	.cfi_def_cfa_register rsp
	pop %r12
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
end frame_in_r12

/* As cryptographic code does: the old stack pointer is kept in the new frame. */
function frame_by_expression
	.cfi_startproc
	mov %rsp, %rax
	.cfi_def_cfa_register rax
	sub $200, %rsp
	and $-64, %rsp
	mov %rax, 40(%rsp)
	/* def_cfa_expression: breg7 40; deref; plus_uconst 8 */
	.cfi_escape 0x0f, 5, 0x77, 40, 0x06, 0x23, 8
	call leaf
	mov 40(%rsp), %rsp
	.cfi_def_cfa rsp, 8
	ret
	.cfi_endproc
end frame_by_expression

/* The return address is stored inverted, and an expression with a branch gives its value. */
function return_by_expression
	.cfi_startproc
	sub $8, %rsp
	.cfi_adjust_cfa_offset 8
	notq 8(%rsp)
	/* val_expression rip: lit8; minus; deref; lit1; bra +1; neg; not */
	.cfi_escape 0x16, 16, 9, 0x38, 0x1c, 0x06, 0x31, 0x28, 1, 0, 0x1f, 0x20
	call leaf
	notq 8(%rsp)
	.cfi_restore rip
	add $8, %rsp
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
end return_by_expression

function return_in_register
	.cfi_startproc
	mov (%rsp), %rax
	mov %rbx, (%rsp)
	.cfi_register rip, rax
	.cfi_offset rbx, -8
	mov %rax, %rbx
	.cfi_register rip, rbx
	sub $8, %rsp
	.cfi_adjust_cfa_offset 8
	call leaf
	add $8, %rsp
	.cfi_adjust_cfa_offset -8
	xchg %rbx, (%rsp)
	.cfi_restore rip
	.cfi_restore rbx
	ret
	.cfi_endproc
end return_in_register

/* Two early exits, never taken, nest their states; the call comes after both. */
function remembers_state
	.cfi_startproc
	sub $56, %rsp
	.cfi_adjust_cfa_offset 56
	test %rdi, %rdi
	jnz 2f
	.cfi_remember_state
	add $16, %rsp
	.cfi_def_cfa_offset 48
	jc 1f
	.cfi_remember_state
	add $40, %rsp
	.cfi_def_cfa_offset 8
	ret
1:	.cfi_restore_state
	add $40, %rsp
	.cfi_def_cfa_offset 8
	ret
2:	.cfi_restore_state
	call leaf
	add $56, %rsp
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
end remembers_state

/* A fibre's first frame says that it has no caller. */
function own_root
	.cfi_startproc
	.cfi_undefined rip
	push %rbx
	mov %rsp, %rbx
	lea fibre_stack_end(%rip), %rsp
	call leaf
	mov %rbx, %rsp
	pop %rbx
	ret
	.cfi_endproc
end own_root

function only_frame_pointer
	push %rbp
	mov %rsp, %rbp
	sub $64, %rsp
	call leaf
	leave
	ret
end only_frame_pointer

function no_rule_at_all
	push %rbp
	mov $12345, %ebp
	call leaf
	pop %rbp
	ret
end no_rule_at_all

/* Only a global knows where its frame ends, and the stack offers a false return address. */
function beyond_reach
	push %rbp
	xor %ebp, %ebp
	mov %rsp, saved_stack_pointer(%rip)
	lea (%rdi, %rdi), %rax
	and $0xf0, %eax
	sub %rax, %rsp
	lea decoy_return(%rip), %rax
	push %rax
	push %rax
	call leaf
	mov saved_stack_pointer(%rip), %rsp
	pop %rbp
	ret
end beyond_reach

function decoy
	.cfi_startproc
	.cfi_undefined rip
	call leaf
decoy_return:
	ud2
	.cfi_endproc
end decoy

/* A rule that leads back to the same frame. */
function circular_rule
	.cfi_startproc
	sub $8, %rsp
	.cfi_def_cfa_offset 0
	call leaf
	add $8, %rsp
	ret
	.cfi_endproc
end circular_rule

#ifdef UNKNOWN_OPCODE
function unknown_opcode
	.cfi_startproc
	push %rbp
	.cfi_escape 0x3b
	.cfi_adjust_cfa_offset 8
	xor %ebp, %ebp
	call leaf
	pop %rbp
	ret
	.cfi_endproc
end unknown_opcode

function after_unknown_opcode
	.cfi_startproc
	push %rbp
	.cfi_adjust_cfa_offset 8
	call leaf
	pop %rbp
	ret
	.cfi_endproc
end after_unknown_opcode
#endif

	.bss
saved_stack_pointer:
	.skip 8
	.balign 16
	.skip 65536
fibre_stack_end:
	.skip 4096

	.section .note.GNU-stack, "", @progbits
