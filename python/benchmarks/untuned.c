// The work of untuned.py in C that is arranged for the vectoriser, on arrays with the same layouts.
#include <string.h>

enum { BINS = 256, CENTRES = 16, FEATURES = 8, NEIGHBOURS = 32, BLOCK = 64 };

void histogram(int n, const float *restrict values, int *restrict counts) {
  memset(counts, 0, BINS * sizeof(int));
#pragma omp parallel for reduction(+ : counts[:BINS])
  for (int i = 0; i < n; i++) counts[(int)(values[i] * BINS)]++;
}

static void sweep(int n, const float *restrict old, float *restrict new) {
#pragma omp parallel for
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++) {
      const float *row = old + (i * n + j) * n;
      for (int k = 1; k < n - 1; k++)
        new[(i * n + j) * n + k] =
            (row[k - n * n] + row[k + n * n] + row[k - n] + row[k + n] + row[k - 1] + row[k + 1]) * (1.f / 6);
    }
}

void jacobi(int n, float *back, float *front) {
  sweep(n, front, back);
  sweep(n, back, front);
}

// Each block of points is transposed, so that the lanes run over points.
void kmeans(int n, const float *restrict points, const float *restrict centres, int *restrict nearest) {
#pragma omp parallel for
  for (int first = 0; first < n; first += BLOCK) {
    float columns[FEATURES][BLOCK], least[BLOCK];
    for (int i = 0; i < BLOCK; i++) {
      least[i] = 1e30f;
      for (int f = 0; f < FEATURES; f++) columns[f][i] = points[(first + i) * FEATURES + f];
    }
    for (int c = 0; c < CENTRES; c++)
#pragma omp simd
      for (int i = 0; i < BLOCK; i++) {
        float distance = 0;
        for (int f = 0; f < FEATURES; f++) {
          float along = columns[f][i] - centres[c * FEATURES + f];
          distance += along * along;
        }
        nearest[first + i] = distance < least[i] ? c : nearest[first + i];
        least[i] = distance < least[i] ? distance : least[i];
      }
  }
}

void tridiagonal(int n, int batch, const float *restrict diagonal, const float *restrict right,
                 float *restrict inverse, float *restrict x) {
  enum { WIDTH = 256 };
#pragma omp parallel for
  for (int first = 0; first < batch; first += WIDTH) {
    float factor[WIDTH] = {0}, value[WIDTH] = {0};
    for (int k = 0; k < n; k++)
#pragma omp simd
      for (int b = 0; b < WIDTH; b++) {
        int at = k * batch + first + b;
        inverse[at] = factor[b] = 1 / (diagonal[at] - factor[b]);
        x[at] = value[b] = (right[at] + value[b]) * factor[b];
      }
    for (int k = n - 2; k >= 0; k--)
#pragma omp simd
      for (int at = k * batch + first; at < k * batch + first + WIDTH; at++) x[at] += inverse[at] * x[at + batch];
  }
}

void lennard(int n, const float *restrict positions, const int *restrict neighbours, float *restrict forces) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    float fx = 0, fy = 0, fz = 0;
#pragma omp simd reduction(+ : fx, fy, fz)
    for (int k = 0; k < NEIGHBOURS; k++) {
      int j = 3 * neighbours[i * NEIGHBOURS + k];
      float x = positions[3 * i] - positions[j], y = positions[3 * i + 1] - positions[j + 1];
      float z = positions[3 * i + 2] - positions[j + 2], squared = x * x + y * y + z * z;
      float inverse = 1 / squared, sixth = inverse * inverse * inverse;
      float scale = squared < 9 ? 24 * inverse * sixth * (2 * sixth - 1) : 0;
      fx += scale * x, fy += scale * y, fz += scale * z;
    }
    forces[3 * i] = fx, forces[3 * i + 1] = fy, forces[3 * i + 2] = fz;
  }
}
