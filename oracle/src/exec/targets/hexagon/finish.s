    r6 = #64 /* write */
    r0 = #1
    r1 = ##rp_run
    r2 = memw(##rp_header+8)
    trap0(#1)
    p0 = cmp.eq(r0, r2)
    if (p0) jump _start
rp_exit:
    r6 = #93 /* exit */
    trap0(#1)
