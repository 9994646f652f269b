    .text
    .globl _start, rp_read, rp_write, rp_setitimer, rp_exit
    .globl rp_enter, rp_scramble, rp_setjmp, rp_longjmp, rp_throw
    .balign 4
_start:
    call rp_main
rp_exit:
    r6 = #93
    trap0(#1)
rp_read:
    r6 = #63
    trap0(#1)
    jumpr r31
rp_write:
    r6 = #64
    trap0(#1)
    jumpr r31
rp_setitimer:
    r6 = #103
    trap0(#1)
    jumpr r31

    .macro keep_at place
    r7 = ##\place
    memd(r7+#0) = r17:16
    memd(r7+#8) = r19:18
    memd(r7+#16) = r21:20
    memd(r7+#24) = r23:22
    memd(r7+#32) = r25:24
    memd(r7+#40) = r27:26
    memw(r7+#48) = r30
    .endm
    .macro take_from place
    r7 = ##\place
    r17:16 = memd(r7+#0)
    r19:18 = memd(r7+#8)
    r21:20 = memd(r7+#16)
    r23:22 = memd(r7+#24)
    r25:24 = memd(r7+#32)
    r27:26 = memd(r7+#40)
    r30 = memw(r7+#48)
    .endm

rp_enter:
    keep_at rp_driver
    memw(r7+#52) = r29
    memw(r7+#56) = r31
    memw(r7+#60) = r0
    r29 = r1
    call rp_scramble
    take_from rp_poison
    r7 = ##rp_arguments
    r0 = ##rp_memory
    .irp n, 1, 2, 3, 4, 5
    r\n = memw(r7+#4*\n)
    .endr
    r7 = memw(##rp_driver+60)
    callr r7
    keep_at rp_kept
    memw(##rp_final_stack) = r29
    take_from rp_driver
    r29 = memw(r7+#52)
    r31 = memw(r7+#56)
    jumpr r31

rp_scramble:
    r1 = ##rp_poison
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    v\n = vmem(r1+#\n)
    .endr
    v9:8 = vcombine(v0, v7)
    v11:10 = vcombine(v1, v6)
    v13:12 = vcombine(v2, v5)
    v15:14 = vcombine(v3, v4)
    .irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    v\n = vmem(r1+#7)
    .endr
    .irp n, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 28
    r\n = memw(r1+#256+4*\n)
    .endr
    .irp n, 1, 2, 3, 4, 5, 6, 7, 8
    memd(r29+#-8*\n) = r3:2
    .endr
    c4 = r4
    m0 = r5
    m1 = r6
    r1 = memw(r1+#256)
    jumpr r31

rp_setjmp:
    keep_at rp_jump
    memw(r7+#52) = r29
    memw(r7+#56) = r31
    r0 = #0
    jump rp_scramble
rp_longjmp:
    take_from rp_jump
    r29 = memw(r7+#52)
    r31 = memw(r7+#56)
    r0 = #1
    jump rp_scramble

rp_throw:
    r2 = r0
    r0 = r1
    p0 = tstbit(r0, #0)
    if (!p0) jump rp_scramble
    r29 = add(r29, #-8)
    memw(r29+#0) = r2
    call rp_scramble
    r1 = r0
    r0 = r2
    r31 = memw(r29+#0)
    r29 = add(r29, #8)
    jumpr r31
