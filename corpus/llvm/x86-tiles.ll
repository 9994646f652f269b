; Tiles of two shapes live across a call.
; EXPECT --regalloc greedy: verified on 19, verified on 22
; EXPECT --regalloc fast -- -O0: verified on 19, verified on 22
; TARGETS x86_64

declare void @g()

define void @tiles(ptr %p, i16 %rows) nounwind "target-features"="+amx-tile,+amx-int8,+avx512f" {
  %a = call x86_amx @llvm.x86.tileloadd64.internal(i16 %rows, i16 32, ptr %p, i64 64)
  %b = call x86_amx @llvm.x86.tileloadd64.internal(i16 8, i16 32, ptr %p, i64 32)
  %c = call x86_amx @llvm.x86.tilezero.internal(i16 %rows, i16 32)
  call void @g()
  %d = call x86_amx @llvm.x86.tdpbssd.internal(i16 %rows, i16 32, i16 32, x86_amx %c, x86_amx %a, x86_amx %b)
  %e = call x86_amx @llvm.x86.tdpbssd.internal(i16 %rows, i16 32, i16 32, x86_amx %c, x86_amx %d, x86_amx %b)
  call void @llvm.x86.tilestored64.internal(i16 %rows, i16 32, ptr %p, i64 64, x86_amx %e)
  ret void
}
