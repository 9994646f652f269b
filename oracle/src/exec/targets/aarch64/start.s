    .text
_start:
    ldr x19, =rp_header
    mov x8, #63 /* read */
    mov x0, #0
    mov x1, x19
    mov x2, #12
    svc #0
    cmp x0, #12
    b.ne rp_exit
    mov x0, #0
    ldr x1, =rp_run
    ldr w2, [x19, #8]
    svc #0
    add x18, x1, x2
    ldr w2, [x19, #4]
    add sp, x1, x2
    ldr w2, [x19]
    ldr x1, =rp_functions
    ldr w2, [x1, x2, lsl #2]
    ldr x1, =rp_function
    str w2, [x1]
