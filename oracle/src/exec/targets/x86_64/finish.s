    push 0
    call rp_open
    mov eax, 1 /* write */
    mov edi, 1
    lea rsi, [rip + rp_run]
    mov edx, [rip + rp_header + 8]
    syscall
    cmp rax, rdx
    je _start
rp_exit:
    mov eax, 60 /* exit */
    syscall
