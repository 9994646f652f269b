; Values go into and out of the funclets of Windows' exceptions.
; EXPECT --regalloc greedy: verified on 19, verified on 22
; TARGETS x86_64-windows-msvc aarch64-windows-msvc

declare i32 @work(i32, double)
declare i32 @__CxxFrameHandler3(...)

define i32 @guarded(i32 %a, double %x) personality ptr @__CxxFrameHandler3 {
entry:
  %r = invoke i32 @work(i32 %a, double %x) to label %done unwind label %dispatch
dispatch:
  %switch = catchswitch within none [label %handler] unwind to caller
handler:
  %pad = catchpad within %switch [ptr null, i32 64, ptr null]
  %s = call i32 @work(i32 %a, double %x) [ "funclet"(token %pad) ]
  catchret from %pad to label %done
done:
  %t = phi i32 [ %r, %entry ], [ %s, %handler ]
  %u = call i32 @work(i32 %t, double %x)
  %v = add i32 %u, %a
  ret i32 %v
}
