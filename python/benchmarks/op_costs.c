// Measures the costs in passes/src/cpu/cost/table.rs, on x86-64 with AVX2:
//
//     gcc -O2 -march=native -fno-tree-vectorize -fno-math-errno op_costs.c -lm -o op_costs && ./op_costs
//
// Each loop makes independent updates of arrays that fit the first-level cache, so it measures throughput. A plain update
// counts as three simple instructions, and each cost is what a loop takes beyond the instructions that surround its op.

#include <immintrin.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

enum { N = 1024, ROUNDS = 2000, TRIALS = 15 };

float x[N], y[N];
int counts[N], places[N];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

// Defines a function that gives the best time of a statement, which handles `step` elements from `i` on.
#define TIMED(name, step, statement)                                                                                   \
  static double name(void) {                                                                                           \
    double best = INFINITY;                                                                                            \
    for (int trial = 0; trial < TRIALS; trial++) {                                                                     \
      double start = now();                                                                                            \
      for (int round = 0; round < ROUNDS; round++) {                                                                   \
        _Pragma("GCC unroll 8") for (int i = 0; i < N; i += step) statement;                                           \
        __asm__ volatile("" ::: "memory");                                                                             \
      }                                                                                                                \
      best = fmin(best, now() - start);                                                                                \
    }                                                                                                                  \
    return best;                                                                                                       \
  }

TIMED(plain_update, 1, y[i] = x[i] + 1.5f)
TIMED(atomic, 1, __atomic_fetch_add(&counts[i], 1, __ATOMIC_RELAXED))
TIMED(float_division, 1, y[i] = 1.5f / x[i])
TIMED(integer_division, 1, counts[i] = 1000003 / (places[i] | 1))
TIMED(library_call, 1, y[i] = sinf(x[i]))
TIMED(gather, 8, _mm256_storeu_ps(y + i, _mm256_i32gather_ps(x, _mm256_loadu_si256((__m256i *)(places + i)), 4)))
TIMED(scatter, 1, y[places[i]] = 1.5f)

int main(void) {
  for (int i = 0; i < N; i++)
    x[i] = 1 + i * 0.01f, places[i] = i * 37 % N;
  double unit = plain_update() / 3;
  printf("atomic            %5.1f\n", atomic() / unit);
  printf("float division    %5.1f\n", float_division() / unit - 2);
  printf("integer division  %5.1f\n", integer_division() / unit - 3);
  printf("library call      %5.1f\n", library_call() / unit - 2);
  printf("gather, a lane    %5.1f\n", gather() / unit - 2.0 / 8);
  printf("scatter, a lane   %5.1f\n", scatter() / unit);
}
