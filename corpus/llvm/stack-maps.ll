; More values than registers go into a stack map, a patch point and a statepoint.
; EXPECT --regalloc greedy,fast: verified on 19, verified on 22
; EXPECT --regalloc greedy -- -max-registers-for-gc-values=20 -use-registers-for-deopt-values: verified on 19, verified on 22
; TARGETS x86_64 aarch64

declare void @collect(i64)
declare void @llvm.experimental.stackmap(i64, i32, ...)
declare i64 @llvm.experimental.patchpoint.i64(i64, i32, ptr, i32, ...)
declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
declare ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token, i32, i32)

define i64 @record(i64 %a, i32 %b, double %c, i8 %d) nounwind {
  %slot = alloca i64
  call void asm sideeffect "", "~{memory}"()
  call preserve_nonecc void @collect(i64 %a)
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 0, i64 %a, i32 %b, double %c, i8 %d, ptr %slot, i64 1)
  %r = call anyregcc i64 (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.i64(i64 2, i32 16, ptr null, i32 1, i64 %a, i32 %b, double %c)
  call preserve_nonecc void @collect(i64 %r)
  %s = call i64 (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.i64(i64 3, i32 16, ptr null, i32 1, i64 %r, i64 %a, i8 %d)
  ret i64 %s
}

define void @relocate(ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(1) %c, i64 %n) gc "statepoint-example" {
  %first = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 4, i32 0, ptr elementtype(void (i64)) @collect, i32 1, i32 0, i64 %n, i32 0, i32 0) [ "gc-live"(ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(1) %c), "deopt"(i64 %n) ]
  %a1 = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %first, i32 0, i32 0)
  %b1 = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %first, i32 1, i32 1)
  %c1 = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %first, i32 2, i32 2)
  call preserve_nonecc void @collect(i64 %n)
  %second = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 5, i32 0, ptr elementtype(void (i64)) @collect, i32 1, i32 0, i64 %n, i32 0, i32 0) [ "gc-live"(ptr addrspace(1) %a1, ptr addrspace(1) %b1, ptr addrspace(1) %c1), "deopt"(i64 %n) ]
  %a2 = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %second, i32 0, i32 0)
  %b2 = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %second, i32 1, i32 1)
  %c2 = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %second, i32 2, i32 2)
  store ptr addrspace(1) %a2, ptr addrspace(1) %b2
  call preserve_nonecc void @collect(i64 %n)
  store i64 %n, ptr addrspace(1) %c2
  ret void
}
