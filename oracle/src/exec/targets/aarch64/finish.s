    mov x8, #64 /* write */
    mov x0, #1
    ldr x1, =rp_run
    ldr x2, =rp_header
    ldr w2, [x2, #8]
    svc #0
    cmp x0, x2
    b.eq _start
rp_exit:
    mov x8, #93 /* exit */
    svc #0
    .ltorg
