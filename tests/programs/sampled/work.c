/* Built without optimisation, so that these functions use Haskell's Sp register as their frame pointer. */
static long mix(long x) { return x * 31 + 7; }

long churn(long x) {
    for (int i = 0; i < 20000; i++) x = mix(x) % 1000003;
    return x;
}

long apply(long (*f)(long), long x) { return f(x) + 1; }
