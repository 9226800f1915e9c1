__attribute__((noinline)) long mix(long rounds) {
    volatile long total = 1;
    while (rounds--)
        total = total * 31 + rounds % 7;
    return total;
}

long grind(long rounds) { return mix(rounds) % 1000; }
