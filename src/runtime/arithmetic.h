/* A thread's floating-point mode: how it rounds, and whether it flushes to zero. These are the
 * registers themselves, since fegetmode would make users of libundying.a link the math library. */
#ifndef UNDYING_RUNTIME_ARITHMETIC_H
#define UNDYING_RUNTIME_ARITHMETIC_H

#include <fpu_control.h>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

struct ud_arithmetic {
    fpu_control_t control;
    unsigned sse; /* x86 has a second unit, with a mode of its own */
};

static inline void ud_get_arithmetic(struct ud_arithmetic *mode)
{
    _FPU_GETCW(mode->control);
#ifdef __SSE__
    mode->sse = _mm_getcsr();
#endif
}

static inline void ud_set_arithmetic(const struct ud_arithmetic *mode)
{
    _FPU_SETCW(mode->control);
#ifdef __SSE__
    _mm_setcsr(mode->sse);
#endif
}

#endif
