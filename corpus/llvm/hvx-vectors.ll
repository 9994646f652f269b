; Vectors, pairs of them and their predicates are spilled, at both lengths.
; EXPECT --regalloc greedy,fast: verified on 19, verified on 22
; TARGETS hexagon

declare void @g()

define <64 x i32> @long(<64 x i32> %a, <32 x i32> %b, <32 x i32> %c, ptr %p) nounwind "target-cpu"="hexagonv66" "target-features"="+hvxv66,+hvx-length128b" {
  %greater = icmp sgt <32 x i32> %b, %c
  %first = select <32 x i1> %greater, <32 x i32> %b, <32 x i32> zeroinitializer
  store <32 x i32> %first, ptr %p
  call void @g()
  %second = select <32 x i1> %greater, <32 x i32> zeroinitializer, <32 x i32> %c
  store <32 x i32> %second, ptr %p
  ret <64 x i32> %a
}

define <16 x i32> @short(<16 x i32> %a) nounwind "target-cpu"="hexagonv62" "target-features"="+hvxv62,+hvx-length64b" {
  call void @g()
  ret <16 x i32> %a
}
