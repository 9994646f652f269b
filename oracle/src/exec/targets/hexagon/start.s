    .bss
    .balign 128
rp_vectors: .zero 256
rp_packed: .zero 16
rp_kept: .zero 24
    .text
    .macro keep
    memd(##rp_kept) = r1:0
    memw(##rp_kept+8) = r2
    r0 = c4
    memw(##rp_kept+12) = r0
    r2 = ##rp_vectors
    vmem(r2+#0) = v0
    .endm
    .macro give_back
    v0 = vmem(r2+#0)
    r0 = memw(##rp_kept+12)
    c4 = r0
    r2 = memw(##rp_kept+8)
    r1:0 = memd(##rp_kept)
    jumpr r31
    .endm
/* These move a Q register to and from the sixteen bytes at rp_packed, and change nothing else. */
    .irp q, q0, q1, q2, q3
rp_pack_\q:
    keep
    r0 = ##0x01010101
    v0 = vand(\q, r0)
    vmem(r2+#1) = v0
    .irp byte, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    r1:0 = memd(r2+#128+8*\byte)
    p0 = vcmpb.gtu(r1:0, #0)
    r0 = p0
    memb(##rp_packed+\byte) = r0
    .endr
    give_back
rp_unpack_\q:
    keep
    .irp byte, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    r0 = memub(##rp_packed+\byte)
    p0 = r0
    r1:0 = mask(p0)
    memd(r2+#128+8*\byte) = r1:0
    .endr
    v0 = vmem(r2+#1)
    r0 = ##0x01010101
    \q = vand(v0, r0)
    give_back
    .endr
_start:
    r6 = #63 /* read */
    r0 = #0
    r1 = ##rp_header
    r2 = #12
    trap0(#1)
    p0 = cmp.eq(r0, #12)
    if (!p0) jump rp_exit
    r0 = #0
    r1 = ##rp_run
    r2 = memw(##rp_header+8)
    trap0(#1)
    r30 = add(r1, r2)
    r2 = memw(##rp_header+4)
    r29 = add(r1, r2)
    r2 = memw(##rp_header)
    r2 = memw(r2<<#2 + ##rp_functions)
    memw(##rp_function) = r2
