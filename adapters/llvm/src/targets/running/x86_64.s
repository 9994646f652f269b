    .text
    .globl _start, rp_read, rp_write, rp_setitimer, rp_exit
    .globl rp_enter, rp_scramble, rp_setjmp, rp_longjmp, rp_throw
_start:
    call rp_main
rp_exit:
    movl $60, %eax
    syscall
rp_read:
    movl $0, %eax
    syscall
    ret
rp_write:
    movl $1, %eax
    syscall
    ret
rp_setitimer:
    movl $38, %eax
    syscall
    ret

    .macro keep_at place
    movq %rbx, \place
    movq %rbp, \place+8
    movq %r12, \place+16
    movq %r13, \place+24
    movq %r14, \place+32
    movq %r15, \place+40
    .endm
    .macro take_from place
    movq \place, %rbx
    movq \place+8, %rbp
    movq \place+16, %r12
    movq \place+24, %r13
    movq \place+32, %r14
    movq \place+40, %r15
    .endm

rp_enter:
    keep_at rp_driver
    movq %rsp, rp_driver+48
    movq %rdi, rp_driver+56
    movq %rsi, %rsp
    call rp_scramble
    take_from rp_poison
    movl $rp_memory, %edi
    movq rp_arguments, %rsi
    movq rp_arguments+8, %rdx
    movq rp_arguments+16, %rcx
    movq rp_arguments+24, %r8
    movq rp_arguments+32, %r9
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups rp_arguments+64+16*\n, %xmm\n
    .endr
    call *rp_driver+56
    keep_at rp_kept
    movq %rsp, rp_final_stack
    take_from rp_driver
    movq rp_driver+48, %rsp
    cld
    ret

rp_scramble:
    movl %edi, %eax
    movl rp_poison+56, %edi
    shlq $32, %rdi
    orq %rdi, %rax
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    vmovups rp_poison+256+32*\n, %ymm\n
    .endr
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    vmovaps %xmm\n, -24-16*\n(%rsp)
    .endr
    movq rp_poison+64, %rcx
    movq rp_poison+72, %rdx
    movq rp_poison+80, %rsi
    movq rp_poison+88, %rdi
    .irp n, 8, 9, 10, 11
    movq rp_poison+32+8*\n, %r\n
    .endr
    cmpq %rcx, %rdx
    ret

rp_setjmp:
    keep_at rp_jump
    movq %rsp, rp_jump+48
    movq (%rsp), %rax
    movq %rax, rp_jump+56
    movl $0, %edi
    jmp rp_scramble
rp_longjmp:
    take_from rp_jump
    movq rp_jump+48, %rsp
    movq rp_jump+56, %rax
    movq %rax, (%rsp)
    movl $1, %edi
    jmp rp_scramble

rp_throw:
    xchgq %rdi, %rsi
    testl $1, %edi
    jz rp_scramble
    movq %rsi, (%rsp)
    pushq %rsi
    call rp_scramble
    popq %rdx
    movq %rax, %rdx
    movq rp_poison+128, %rax
    ret
