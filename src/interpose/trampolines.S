/* dlopen and dlsym take their search path and scope from their return address, so the real ones
 * must be reached by a jump, which no C compiler guarantees. Each trampoline asks a C function,
 * decide(first, second, caller), for a struct mw_decision: a result, or a function to jump to. */

#if defined(__x86_64__)

.macro trampoline name, decide
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
    endbr64
    movq (%rsp), %rdx
    subq $24, %rsp
    .cfi_adjust_cfa_offset 24
    movq %rdi, (%rsp)
    movq %rsi, 8(%rsp)
    call \decide
    movq (%rsp), %rdi
    movq 8(%rsp), %rsi
    addq $24, %rsp
    .cfi_adjust_cfa_offset -24
    testq %rdx, %rdx
    jz 1f
    jmp *%rdx
1:  ret
    .cfi_endproc
    .size \name, . - \name
.endm

#elif defined(__aarch64__)

.macro trampoline name, decide
    .globl \name
    .type \name, %function
    .p2align 2
\name:
    .cfi_startproc
    hint #34 /* bti c */
    stp x29, x30, [sp, #-32]!
    .cfi_def_cfa_offset 32
    .cfi_offset x29, -32
    .cfi_offset x30, -24
    mov x29, sp
    stp x0, x1, [sp, #16]
    mov x2, x30
    bl \decide
    mov x16, x1
    cbz x16, 1f
    ldp x0, x1, [sp, #16]
1:  ldp x29, x30, [sp], #32
    .cfi_restore x29
    .cfi_restore x30
    .cfi_def_cfa_offset 0
    cbz x16, 2f
    br x16
2:  ret
    .cfi_endproc
    .size \name, . - \name
.endm

#else
#error "memweir supports x86-64 and AArch64"
#endif

    .text
    trampoline dlopen, mw_decide_dlopen
    trampoline dlsym, mw_decide_dlsym

    .section .note.GNU-stack, "", %progbits
