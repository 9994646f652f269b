; The program around the functions under test, for every target.
;
; It reads jobs from standard input. A job is two 32-bit words: a place in `rp_functions`, and the
; seed of the poison. It runs that function on each input, and writes the job back with a 64-bit
; hash of all that the function may have done. A crash ends it, and so does a timer.
;
; The input decides the arguments and the memory. The poison fills all other registers and the
; stack, and no right function's hash depends on it.

@rp_functions = external global [0 x ptr]

; The function's first argument points to this: 256 bytes of any bits, 256 that make tame floats,
; and room for results.
@rp_memory = global [256 x i64] zeroinitializer, align 256
@rp_near = global [8 x i64] zeroinitializer, align 64
@rp_far = global [8 x i64] zeroinitializer, align 64
@rp_table = global [8 x i64] zeroinitializer, align 64

; The function starts with 128 KiB below its stack pointer, and as much above.
@rp_stack = global [32768 x i64] zeroinitializer, align 256
@rp_arguments = global [32 x i64] zeroinitializer, align 64
@rp_poison = global [128 x i64] zeroinitializer, align 128
@rp_kept = global [20 x i64] zeroinitializer, align 64
@rp_final_stack = global ptr null, align 8
@rp_driver = global [24 x i64] zeroinitializer, align 64
@rp_jump = global [24 x i64] zeroinitializer, align 64
@rp_hash = global i64 0, align 8

; A `struct itimerval` of a quarter of a second. It counts only the time that the program itself
; runs, so a busy computer makes nothing late.
@timer = internal constant [4 x ptr] [ptr null, ptr null, ptr null, ptr inttoptr (i32 250000 to ptr)]

; Each target has these in assembly. The first three are Linux's system calls.
declare i32 @rp_read(i32, ptr, i32)
declare i32 @rp_write(i32, ptr, i32)
declare i32 @rp_setitimer(i32, ptr, ptr)
; Calls a function on a stack. Its arguments are `rp_memory` and then from `rp_arguments`, and the
; registers that it must preserve come from the start of `rp_poison`. Afterwards those are in the
; same places of `rp_kept`, and the stack pointer is in `rp_final_stack`.
declare i32 @rp_enter(ptr, ptr)
; Returns its argument, with poison in all else that a callee may change.
declare i32 @rp_scramble(i32)
; The programs also call `rp_setjmp`, `rp_longjmp` and `rp_throw`.

declare i64 @llvm.fshl.i64(i64, i64, i64)

define internal i64 @mixed(i64 %hash, i64 %word) nounwind {
  %both = xor i64 %hash, %word
  %turned = call i64 @llvm.fshl.i64(i64 %both, i64 %both, i64 29)
  %mixed = mul i64 %turned, -7046029254386353131
  ret i64 %mixed
}

define internal i32 @observe(i64 %word) nounwind {
  %old = load i64, ptr @rp_hash
  %new = call i64 @mixed(i64 %old, i64 %word)
  store i64 %new, ptr @rp_hash
  %high = lshr i64 %new, 32
  %result = trunc i64 %high to i32
  ret i32 %result
}

define internal i32 @observe_words(ptr %words, i32 %count) nounwind {
start:
  %first = load i64, ptr @rp_hash
  br label %loop
loop:
  %index = phi i32 [ 0, %start ], [ %next, %loop ]
  %old = phi i64 [ %first, %start ], [ %new, %loop ]
  %place = getelementptr i64, ptr %words, i32 %index
  %word = load i64, ptr %place, align 8
  %both = xor i64 %old, %word
  %turned = call i64 @llvm.fshl.i64(i64 %both, i64 %both, i64 29)
  %new = mul i64 %turned, -7046029254386353131
  %next = add i32 %index, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %end
end:
  %result = call i32 @observe(i64 %new)
  ret i32 %result
}

; Fills words with random bits from a seed. Bits that are set in `forced` come from `pattern`.
define internal void @fill_around(ptr %words, i32 %count, i64 %seed, i64 %forced, i64 %pattern) nounwind {
start:
  %free = xor i64 %forced, -1
  %once = call i64 @mixed(i64 %seed, i64 81985529216486895)
  %twice = call i64 @mixed(i64 %once, i64 %seed)
  %first = or i64 %twice, 1
  br label %loop
loop:
  %index = phi i32 [ 0, %start ], [ %next, %loop ]
  %old = phi i64 [ %first, %start ], [ %new, %loop ]
  %left = shl i64 %old, 7
  %half = xor i64 %old, %left
  %right = lshr i64 %half, 9
  %new = xor i64 %half, %right
  %random = and i64 %new, %free
  %word = or i64 %random, %pattern
  %place = getelementptr i64, ptr %words, i32 %index
  store i64 %word, ptr %place, align 8
  %next = add i32 %index, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %end
end:
  ret void
}

define internal void @fill(ptr %words, i32 %count, i64 %seed, i64 %salt) nounwind {
  %salted = call i64 @mixed(i64 %seed, i64 %salt)
  call void @fill_around(ptr %words, i32 %count, i64 %salted, i64 0, i64 0)
  ret void
}

; As a float or a double, what this writes is less than 2 in size, and no NaN. Processors pass on a
; NaN's bits in ways that a compiler need not keep to.
define internal void @fill_tamely(ptr %words, i32 %count, i64 %seed, i64 %salt) nounwind {
  %salted = call i64 @mixed(i64 %seed, i64 %salt)
  call void @fill_around(ptr %words, i32 %count, i64 %salted, i64 u0x7E0000007E000000, i64 u0x3E0000003E000000)
  ret void
}

define internal void @run_once(ptr %function, i64 %input, i64 %poison_seed) nounwind {
start:
  %poison = call i64 @mixed(i64 %poison_seed, i64 %input)
  %frame = getelementptr i64, ptr @rp_stack, i32 15872
  %top = getelementptr i64, ptr @rp_stack, i32 16384
  %callers = getelementptr i64, ptr %top, i32 32
  %floats = getelementptr i64, ptr @rp_memory, i32 32
  call void @fill(ptr %frame, i32 512, i64 %poison, i64 1)
  call void @fill(ptr @rp_poison, i32 128, i64 %poison, i64 2)
  call void @fill(ptr @rp_kept, i32 20, i64 %poison, i64 2)
  call void @fill_tamely(ptr %top, i32 96, i64 %input, i64 3)
  call void @fill_tamely(ptr @rp_arguments, i32 32, i64 %input, i64 4)
  call void @fill(ptr @rp_memory, i32 256, i64 %input, i64 5)
  call void @fill_tamely(ptr %floats, i32 32, i64 %input, i64 6)
  call void @fill(ptr @rp_near, i32 8, i64 %input, i64 7)
  call void @fill(ptr @rp_far, i32 8, i64 %input, i64 8)
  call void @fill(ptr @rp_table, i32 8, i64 %input, i64 9)

  %result = call i32 @rp_enter(ptr %function, ptr %top)
  %wide = zext i32 %result to i64
  call i32 @observe(i64 %wide)
  %final = load ptr, ptr @rp_final_stack
  %moved = icmp ne ptr %final, %top
  %moved_word = zext i1 %moved to i64
  call i32 @observe(i64 %moved_word)
  call i32 @observe_words(ptr @rp_memory, i32 256)
  call i32 @observe_words(ptr @rp_near, i32 8)
  call i32 @observe_words(ptr @rp_far, i32 8)
  call i32 @observe_words(ptr @rp_table, i32 8)
  call i32 @observe_words(ptr %callers, i32 64)
  br label %loop
loop:
  %index = phi i32 [ 0, %start ], [ %next, %loop ]
  %given_place = getelementptr i64, ptr @rp_poison, i32 %index
  %kept_place = getelementptr i64, ptr @rp_kept, i32 %index
  %given = load i64, ptr %given_place
  %kept = load i64, ptr %kept_place
  %change = xor i64 %given, %kept
  call i32 @observe(i64 %change)
  %next = add i32 %index, 1
  %more = icmp ult i32 %next, 20
  br i1 %more, label %loop, label %end
end:
  ret void
}

define i32 @rp_main() nounwind {
start:
  %job = alloca [2 x i64], align 8
  br label %ask
ask:
  %length = call i32 @rp_read(i32 0, ptr %job, i32 8)
  %has_job = icmp eq i32 %length, 8
  br i1 %has_job, label %begin, label %end
begin:
  %index = load i32, ptr %job
  %seed_place = getelementptr i32, ptr %job, i32 1
  %seed = load i32, ptr %seed_place
  %poison_seed = zext i32 %seed to i64
  %function_place = getelementptr ptr, ptr @rp_functions, i32 %index
  %function = load ptr, ptr %function_place
  call i32 @rp_setitimer(i32 1, ptr @timer, ptr null)
  store i64 0, ptr @rp_hash
  br label %loop
loop:
  %input = phi i64 [ 0, %begin ], [ %next, %loop ]
  call void @run_once(ptr %function, i64 %input, i64 %poison_seed)
  %next = add i64 %input, 1
  %more = icmp ult i64 %next, 12
  br i1 %more, label %loop, label %answer
answer:
  %hash = load i64, ptr @rp_hash
  %hash_place = getelementptr i64, ptr %job, i32 1
  store i64 %hash, ptr %hash_place
  call i32 @rp_write(i32 1, ptr %job, i32 16)
  br label %ask
end:
  ret i32 0
}

; What the programs call. Each adds its arguments to the hash, and returns a part of that.

define i32 @rp_two(i32 %narrow, i64 %wide) nounwind {
  %widened = zext i32 %narrow to i64
  call i32 @observe(i64 %widened)
  %hash = call i32 @observe(i64 %wide)
  %result = call i32 @rp_scramble(i32 %hash)
  ret i32 %result
}

define i32 @rp_ten(i32 %a, i64 %b, i32 %c, i64 %d, i32 %e, i64 %f, i32 %g, i64 %h, i32 %i, i64 %j) nounwind {
  call i32 @rp_two(i32 %a, i64 %b)
  call i32 @rp_two(i32 %c, i64 %d)
  call i32 @rp_two(i32 %e, i64 %f)
  call i32 @rp_two(i32 %g, i64 %h)
  %result = call i32 @rp_two(i32 %i, i64 %j)
  ret i32 %result
}

define i32 @rp_float(float %first, float %second) nounwind {
  %narrow = bitcast float %first to i32
  %bits = bitcast float %second to i32
  %wide = zext i32 %bits to i64
  %result = call i32 @rp_two(i32 %narrow, i64 %wide)
  ret i32 %result
}

; Writes an object, and observes the bits of its address that `mask` says are 0.
define i32 @rp_initialize(ptr %object, i32 %words, i32 %mask) nounwind {
  %address = ptrtoint ptr %object to i32
  %stray = and i32 %address, %mask
  %seed = load i64, ptr @rp_hash
  call void @fill(ptr %object, i32 %words, i64 %seed, i64 10)
  %result = call i32 @rp_two(i32 %stray, i64 0)
  ret i32 %result
}

define i32 @rp_inspect(ptr %object, i32 %words) nounwind {
  %hash = call i32 @observe_words(ptr %object, i32 %words)
  %result = call i32 @rp_scramble(i32 %hash)
  ret i32 %result
}

; `rp_throw` goes straight to a landing pad, so nothing asks the personality.
define i32 @rp_personality() nounwind {
  ret i32 0
}
