; Vectors, masks, halves and long doubles are spilled, folded and commuted.
; EXPECT --regalloc greedy,fast: verified on 19, verified on 22
; TARGETS x86_64

declare void @g()
declare <4 x float> @produce()

define <4 x float> @lanes(<4 x float> %a, <4 x float> %b) nounwind "target-features"="+sse4.1" {
  %new = call <4 x float> @produce()
  %one = shufflevector <4 x float> %new, <4 x float> %a, <4 x i32> <i32 0, i32 1, i32 7, i32 3>
  %two = shufflevector <4 x float> %one, <4 x float> %b, <4 x i32> <i32 6, i32 7, i32 2, i32 3>
  %other = call <4 x float> @produce()
  %blend = shufflevector <4 x float> %two, <4 x float> %other, <4 x i32> <i32 0, i32 5, i32 6, i32 3>
  ret <4 x float> %blend
}

define <16 x float> @masked(<16 x float> %a, <16 x float> %b, <16 x i32> %c, ptr dereferenceable(4) %p) nounwind "target-features"="+avx512f,+avx512vl,+avx512bw" {
  %less = fcmp olt <16 x float> %a, %b
  %k = load float, ptr %p, !invariant.load !{}
  %first = insertelement <16 x float> poison, float %k, i32 0
  %all = shufflevector <16 x float> %first, <16 x float> poison, <16 x i32> zeroinitializer
  %early = fmul <16 x float> %a, %all
  call void @g()
  %fused = call <16 x float> @llvm.fma.v16f32(<16 x float> %early, <16 x float> %b, <16 x float> %a)
  %sum = fadd <16 x float> %fused, %all
  %bits = bitcast <16 x float> %sum to <16 x i32>
  %and = and <16 x i32> %bits, %c
  %greater = icmp sgt <16 x i32> %c, %and
  %both = and <16 x i1> %less, %greater
  %r = select <16 x i1> %both, <16 x float> %sum, <16 x float> %b
  ret <16 x float> %r
}

define <8 x i32> @constants(<8 x i32> %a, ptr %p) nounwind "target-features"="+avx2" {
  %x = add <8 x i32> %a, splat (i32 -1)
  store volatile <8 x i32> zeroinitializer, ptr %p
  call void asm sideeffect "", "~{xmm1},~{xmm2},~{xmm3},~{xmm4},~{xmm5},~{xmm6},~{xmm7},~{xmm8},~{xmm9},~{xmm10},~{xmm11},~{xmm12},~{xmm13},~{xmm14},~{xmm15}"()
  %y = xor <8 x i32> %x, splat (i32 -1)
  %z = call <8 x i32> @llvm.smax.v8i32(<8 x i32> %y, <8 x i32> zeroinitializer)
  ret <8 x i32> %z
}

define half @soft_half(half %a) nounwind {
  call void @g()
  ret half %a
}

define half @hard_half(half %a, half %b) nounwind "target-features"="+avx512fp16,+avx512vl" {
  call void @g()
  %r = fadd half %a, %b
  ret half %r
}

define x86_fp80 @long_double(x86_fp80 %a, double %b) nounwind {
  %wide = fpext double %b to x86_fp80
  %x = fmul x86_fp80 %a, %wide
  call void @g()
  %y = fadd x86_fp80 %x, %a
  ret x86_fp80 %y
}

define i32 @builtin_jump(ptr %buffer, i32 %a) nounwind {
  %jumped = call i32 @llvm.eh.sjlj.setjmp(ptr %buffer)
  call void @g()
  %r = add i32 %jumped, %a
  ret i32 %r
}
