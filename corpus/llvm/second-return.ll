; Values live across calls that return twice, and more are made between the two returns.
; EXPECT --regalloc greedy --pass register-coalescer,machine-cp: verified on 19, verified on 22
; EXPECT --regalloc fast -- -O0: verified on 19, verified on 22

declare i32 @setjmp(ptr) returns_twice
declare i32 @work(i32, double)

define i32 @retry(ptr %buffer, i32 %a, double %x, ptr %constant) nounwind {
entry:
  %k = load i32, ptr %constant, !invariant.load !{}
  br label %again
again:
  %i = phi i32 [ 0, %entry ], [ %next, %try ]
  %jumped = call i32 @setjmp(ptr %buffer) returns_twice
  %failed = icmp ne i32 %jumped, 0
  br i1 %failed, label %recover, label %try
try:
  %y = fmul double %x, 3.0
  %r = call i32 @work(i32 %i, double %y)
  %s = call i32 @work(i32 %k, double %y)
  %next = add i32 %r, %s
  br label %again
recover:
  %t = call i32 @work(i32 %a, double %x)
  %u = add i32 %t, %k
  ret i32 %u
}
