; EXPECT --regalloc greedy,basic,fast,pbqp: verified on 19, verified on 22
; EXPECT --pass register-coalescer,machine-cp,stack-slot-coloring: verified on 19, verified on 22
;
; It has no triple, and is tested on each target.

declare void @sink(i32)
declare i64 @source(i32)
declare i32 @personality(...)

; Sixteen values live across calls, and every bit of each is read.
define void @pressure(ptr %p) {
  %v0 = call i64 @source(i32 100)
  %v1 = call i64 @source(i32 101)
  %v2 = call i64 @source(i32 102)
  %v3 = call i64 @source(i32 103)
  %v4 = call i64 @source(i32 104)
  %v5 = call i64 @source(i32 105)
  %v6 = call i64 @source(i32 106)
  %v7 = call i64 @source(i32 107)
  %v8 = call i64 @source(i32 108)
  %v9 = call i64 @source(i32 109)
  %v10 = call i64 @source(i32 110)
  %v11 = call i64 @source(i32 111)
  %v12 = call i64 @source(i32 112)
  %v13 = call i64 @source(i32 113)
  %v14 = call i64 @source(i32 114)
  %v15 = call i64 @source(i32 115)
  store volatile i64 %v0, ptr %p
  store volatile i64 %v1, ptr %p
  store volatile i64 %v2, ptr %p
  store volatile i64 %v3, ptr %p
  store volatile i64 %v4, ptr %p
  store volatile i64 %v5, ptr %p
  store volatile i64 %v6, ptr %p
  store volatile i64 %v7, ptr %p
  store volatile i64 %v8, ptr %p
  store volatile i64 %v9, ptr %p
  store volatile i64 %v10, ptr %p
  store volatile i64 %v11, ptr %p
  store volatile i64 %v12, ptr %p
  store volatile i64 %v13, ptr %p
  store volatile i64 %v14, ptr %p
  store volatile i64 %v15, ptr %p
  ret void
}

define i32 @landing_pad(i32 %a, i32 %b) personality ptr @personality {
  %sum = add i32 %a, %b
  invoke void @sink(i32 %a) to label %done unwind label %caught
done:
  ret i32 %b
caught:
  %pad = landingpad { ptr, i32 } cleanup
  %kind = extractvalue { ptr, i32 } %pad, 1
  %thrown = extractvalue { ptr, i32 } %pad, 0
  %code = load i32, ptr %thrown
  %both = add i32 %kind, %code
  %result = xor i32 %both, %sum
  ret i32 %result
}

define i32 @assembly(i32 %a, i32 %b) {
  %pair = call { i32, i32 } asm "", "=&r,=r,r,1"(i32 %a, i32 %b)
  %early = extractvalue { i32, i32 } %pair, 0
  %tied = extractvalue { i32, i32 } %pair, 1
  %sum = add i32 %early, %tied
  %result = sub i32 %sum, %b
  ret i32 %result
}

define i64 @loop(ptr %p, i32 %n, double %scale) {
entry:
  br label %next
next:
  %i = phi i32 [ 0, %entry ], [ %step, %next ]
  %a = phi i64 [ 1, %entry ], [ %b, %next ]
  %b = phi i64 [ 2, %entry ], [ %sum, %next ]
  %wide = zext i32 %i to i64
  %mixed = xor i64 %a, %wide
  %sum = add i64 %mixed, %b
  call void @sink(i32 %i)
  store volatile double %scale, ptr %p
  %step = add i32 %i, 1
  %more = icmp ult i32 %step, %n
  br i1 %more, label %next, label %done
done:
  ret i64 %a
}
