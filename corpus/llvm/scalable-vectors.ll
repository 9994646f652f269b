; Scalable vectors, predicates and tuples are spilled.
; EXPECT --regalloc greedy,fast: verified on 19, verified on 22
; TARGETS aarch64

declare void @g()

define <vscale x 4 x i32> @scalable(<vscale x 4 x i32> %a, <vscale x 4 x i1> %p, ptr %m) nounwind "target-features"="+sve" {
  %b = load <vscale x 4 x i32>, ptr %m
  call void @g()
  %r = select <vscale x 4 x i1> %p, <vscale x 4 x i32> %a, <vscale x 4 x i32> %b
  ret <vscale x 4 x i32> %r
}

define void @tuple(ptr %p) nounwind {
  %pair = call { <4 x i32>, <4 x i32> } @llvm.aarch64.neon.ld2.v4i32.p0(ptr %p)
  %a = extractvalue { <4 x i32>, <4 x i32> } %pair, 0
  %b = extractvalue { <4 x i32>, <4 x i32> } %pair, 1
  call void @g()
  call void @llvm.aarch64.neon.st3.v4i32.p0(<4 x i32> %b, <4 x i32> %a, <4 x i32> %b, ptr %p)
  ret void
}
