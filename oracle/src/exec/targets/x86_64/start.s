    .intel_syntax noprefix
    .bss
    .balign 64
rp_window: .zero 32768
rp_tape: .zero 8
rp_opened: .zero 8
    .text
/* Copies the window back to the tape, and the next step into it. The argument is its size. */
rp_open:
    push rsi
    push rdi
    push rcx
    lea rsi, [rip + rp_window]
    mov rdi, [rip + rp_tape]
    mov rcx, [rip + rp_opened]
    rep movsb
    mov rcx, [rsp + 32]
    mov [rip + rp_opened], rcx
    mov rsi, [rip + rp_tape]
    not rcx
    lea rsi, [rsi + rcx + 1]
    not rcx
    mov [rip + rp_tape], rsi
    lea rdi, [rip + rp_window]
    rep movsb
    pop rcx
    pop rdi
    pop rsi
    ret 8
_start:
    xor eax, eax /* read */
    xor edi, edi
    lea rsi, [rip + rp_header]
    mov edx, 12
    syscall
    mov rdi, rax
    cmp rax, 12
    jne rp_exit
    xor eax, eax /* read */
    xor edi, edi
    lea rsi, [rip + rp_run]
    mov edx, [rip + rp_header + 8]
    syscall
    add rdx, rsi
    mov [rip + rp_tape], rdx
    mov eax, [rip + rp_header + 4]
    lea rsp, [rsi + rax]
    mov eax, [rip + rp_header]
    mov eax, [4*rax + rp_functions]
    mov [rip + rp_function], rax
