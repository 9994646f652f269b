    .text
    .globl _start, rp_read, rp_write, rp_setitimer, rp_exit
    .globl rp_enter, rp_scramble, rp_setjmp, rp_longjmp, rp_throw
    .balign 4
_start:
    bl rp_main
rp_exit:
    mov x8, #93
    svc #0
rp_read:
    mov x8, #63
    svc #0
    ret
rp_write:
    mov x8, #64
    svc #0
    ret
rp_setitimer:
    mov x8, #103
    svc #0
    ret

    .macro point_at place
    adrp x9, \place
    add x9, x9, :lo12:\place
    .endm
    .macro kept move, single
    \move x19, x20, [x9]
    \move x21, x22, [x9, #16]
    \move x23, x24, [x9, #32]
    \move x25, x26, [x9, #48]
    \move x27, x28, [x9, #64]
    \move d8, d9, [x9, #80]
    \move d10, d11, [x9, #96]
    \move d12, d13, [x9, #112]
    \move d14, d15, [x9, #128]
    \single x29, [x9, #144]
    .endm
    .macro keep_at place
    point_at \place
    kept stp, str
    mov x10, sp
    stp x10, x30, [x9, #160]
    .endm
    .macro take_from place
    point_at \place
    kept ldp, ldr
    ldp x10, x30, [x9, #160]
    mov sp, x10
    .endm

rp_enter:
    keep_at rp_driver
    str x0, [x9, #176]
    mov sp, x1
    point_at rp_poison
    kept ldp, ldr
    bl rp_scramble
    point_at rp_arguments
    .irp n, 1, 2, 3, 4, 5, 6, 7
    ldr x\n, [x9, #8*\n]
    .endr
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    ldr q\n, [x9, #64+16*\n]
    .endr
    point_at rp_memory
    mov x0, x9
    point_at rp_driver
    ldr x30, [x9, #176]
    blr x30
    point_at rp_kept
    kept stp, str
    point_at rp_final_stack
    mov x10, sp
    str x10, [x9]
    take_from rp_driver
    ret

rp_scramble:
    point_at rp_poison
    ldr x1, [x9, #160]
    bfi x0, x1, #32, #32
    .irp n, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 14, 15, 16, 17, 18
    ldr x\n, [x9, #256+8*\n]
    .endr
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    ldr q\n, [x9, #512+16*\n]
    .endr
    .irp n, 8, 9, 10, 11, 12, 13, 14, 15
    mov v\n\().d[1], x1
    .endr
    stp q0, q1, [sp, #-32]
    stp q2, q3, [sp, #-64]
    ldr x9, [x9, #168]
    cmp x1, x2
    ret

rp_setjmp:
    keep_at rp_jump
    mov w0, #0
    b rp_scramble
rp_longjmp:
    take_from rp_jump
    mov w0, #1
    b rp_scramble

rp_throw:
    mov x2, x0
    mov x0, x1
    tbnz w0, #0, 1f
    b rp_scramble
1:  str x2, [sp, #-16]!
    bl rp_scramble
    mov x1, x0
    mov x0, x2
    ldr x16, [sp], #16
    br x16
