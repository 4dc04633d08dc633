// Correct kernels in HIP's usual idioms. `hip_programs.py` picks one, and defines the capitals.
#define __shared__ __attribute__((shared))
#define __device__ __attribute__((device)) inline
#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(X * Y, X * Y))) void
#define tx ((int)__builtin_amdgcn_workitem_id_x())
#define ty ((int)__builtin_amdgcn_workitem_id_y())
#define bx ((int)__builtin_amdgcn_workgroup_id_x())
#define by ((int)__builtin_amdgcn_workgroup_id_y())
#define WAVE ((int)__builtin_amdgcn_wavefrontsize())
#define atomicAdd(p, v) __hip_atomic_fetch_add(p, v, __ATOMIC_RELAXED, 4)

__device__ void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__device__ float __shfl_xor(float value, int mask) {
  int from = ((tx & (WAVE - 1)) ^ mask) << 2;
  return __builtin_bit_cast(float, __builtin_amdgcn_ds_bpermute(from, __builtin_bit_cast(int, value)));
}

#ifdef transpose
KERNEL k(const TYPE *in, TYPE *out, int width, int height) {
  __shared__ TYPE tile[X][X + PAD];
  for (int j = ty; j < X; j += Y)
    if (bx * X + tx < width && by * X + j < height) tile[j][tx] = in[(by * X + j) * width + bx * X + tx];
  __syncthreads();
  for (int j = ty; j < X; j += Y)
    if (by * X + tx < height && bx * X + j < width) out[(bx * X + j) * height + by * X + tx] = tile[tx][j];
}
#endif

#ifdef matmul
KERNEL k(const TYPE *a, const TYPE *b, TYPE *c, int m, int n, int depth) {
  __shared__ TYPE as[Y * ITEMS][X + PAD], bs[X][X];
  TYPE sum[ITEMS] = {};
  for (int at = 0; at < depth; at += X) {
    for (int i = 0; i < ITEMS; i++) {
      int row = (by * ITEMS + i) * Y + ty;
      as[i * Y + ty][tx] = row < m && at + tx < depth ? a[row * depth + at + tx] : TYPE(0);
    }
    for (int j = ty; j < X; j += Y)
      bs[j][tx] = at + j < depth && bx * X + tx < n ? b[(at + j) * n + bx * X + tx] : TYPE(0);
    __syncthreads();
    for (int j = 0; j < X; j++)
      for (int i = 0; i < ITEMS; i++) sum[i] += as[i * Y + ty][j] * bs[j][tx];
    __syncthreads();
  }
  for (int i = 0; i < ITEMS; i++)
    if (int row = (by * ITEMS + i) * Y + ty; row < m && bx * X + tx < n) c[row * n + bx * X + tx] = sum[i];
}
#endif

#ifdef blur
KERNEL k(const TYPE *in, TYPE *out, int width, int height) {
  const int W = X + 2 * RADIUS, H = Y + 2 * RADIUS;
  __shared__ TYPE tile[H][W + PAD];
  for (int i = ty * X + tx; i < W * H; i += X * Y) {
    int x = bx * X + i % W - RADIUS, y = by * Y + i / W - RADIUS;
    tile[i / W][i % W] = x >= 0 && x < width && y >= 0 && y < height ? in[y * width + x] : TYPE(0);
  }
  __syncthreads();
  if (bx * X + tx >= width || by * Y + ty >= height) return;
  TYPE sum = 0;
  for (int dy = 0; dy <= 2 * RADIUS; dy++)
    for (int dx = 0; dx <= 2 * RADIUS; dx++) sum += tile[ty + dy][tx + dx];
  out[(by * Y + ty) * width + bx * X + tx] = sum;
}
#endif

#ifdef stencil
KERNEL k(const TYPE *in, const TYPE *weights, TYPE *out, int n) {
  __shared__ TYPE line[X + 2 * RADIUS];
  int at = bx * X + tx;
  line[RADIUS + tx] = at < n ? in[at] : TYPE(0);
  if (tx < RADIUS) {
    line[tx] = at >= RADIUS ? in[at - RADIUS] : TYPE(0);
    line[RADIUS + X + tx] = at + X < n ? in[at + X] : TYPE(0);
  }
  __syncthreads();
  TYPE sum = 0;
  for (int i = 0; i <= 2 * RADIUS; i++) sum += weights[i] * line[tx + i];
  if (at < n) out[at] = sum;
}
#endif

#ifdef reduce
KERNEL k(const TYPE *in, TYPE *out, int n, int stride) {
  __shared__ TYPE sums[X];
  TYPE sum = 0;
  for (int i = bx * X + tx; i < n; i += stride) sum += in[i];
  sums[tx] = sum;
  __syncthreads();
  for (int half = X / 2; half > 0; half >>= 1) {
    if (tx < half) sums[tx] += sums[tx + half];
    __syncthreads();
  }
  if (tx == 0) out[bx] = sums[0];
}
#endif

#ifdef normalise
KERNEL k(const TYPE *in, TYPE *out, int rows, int columns) {
  __shared__ float parts[32], total;
  for (int row = bx; row < rows; row += 1024) {
    float sum = 0;
    for (int i = tx; i < columns; i += X) sum += in[row * columns + i];
    for (int mask = WAVE / 2; mask > 0; mask >>= 1) sum += __shfl_xor(sum, mask);
    if (tx % WAVE == 0) parts[tx / WAVE] = sum;
    __syncthreads();
    if (tx < WAVE) {
      sum = tx < X / WAVE ? parts[tx] : 0;
      for (int mask = WAVE / 2; mask > 0; mask >>= 1) sum += __shfl_xor(sum, mask);
      if (tx == 0) total = sum;
    }
    __syncthreads();
    for (int i = tx; i < columns; i += X) out[row * columns + i] = in[row * columns + i] / total;
  }
}
#endif

#ifdef scan
KERNEL k(const TYPE *in, TYPE *out, int n) {
  __shared__ TYPE sums[2][X];
  int side = 0;
  sums[0][tx] = bx * X + tx < n ? in[bx * X + tx] : TYPE(0);
  __syncthreads();
  for (int step = 1; step < X; step *= 2, side ^= 1) {
    sums[side ^ 1][tx] = tx >= step ? TYPE(sums[side][tx] + sums[side][tx - step]) : sums[side][tx];
    __syncthreads();
  }
  if (bx * X + tx < n) out[bx * X + tx] = sums[side][tx];
}
#endif

#ifdef upsweep
#define PADDED(i) ((i) + PAD * ((i) >> 5))
KERNEL k(const TYPE *in, TYPE *out) {
  __shared__ TYPE tree[PADDED(2 * X)];
  for (int i = tx; i < 2 * X; i += X) tree[PADDED(i)] = in[2 * bx * X + i];
  int step = 1;
  for (int count = X; count > 0; count >>= 1, step *= 2) {
    __syncthreads();
    if (tx < count) tree[PADDED(step * (2 * tx + 2) - 1)] += tree[PADDED(step * (2 * tx + 1) - 1)];
  }
  if (tx == 0) tree[PADDED(2 * X - 1)] = 0;
  for (int count = 1; count <= X; count *= 2) {
    step >>= 1;
    __syncthreads();
    if (tx < count) {
      int left = PADDED(step * (2 * tx + 1) - 1), right = PADDED(step * (2 * tx + 2) - 1);
      TYPE kept = tree[left];
      tree[left] = tree[right];
      tree[right] += kept;
    }
  }
  __syncthreads();
  for (int i = tx; i < 2 * X; i += X) out[2 * bx * X + i] = tree[PADDED(i)];
}
#endif

#ifdef histogram
KERNEL k(const unsigned char *in, int *out, int n, int stride) {
  const int BINS = 64 * ITEMS;
  __shared__ int counts[BINS];
  for (int i = tx; i < BINS; i += X) counts[i] = 0;
  __syncthreads();
  for (int i = bx * X + tx; i < n; i += stride) atomicAdd(&counts[in[i] % BINS], 1);
  __syncthreads();
  for (int i = tx; i < BINS; i += X) atomicAdd(&out[i], counts[i]);
}
#endif

#ifdef sort
KERNEL k(TYPE *keys) {
  __shared__ TYPE held[X];
  held[tx] = keys[bx * X + tx];
  __syncthreads();
  for (int size = 2; size <= X; size *= 2)
    for (int step = size / 2; step > 0; step /= 2) {
      if (int other = tx ^ step; other > tx && (held[tx] > held[other]) == !(tx & size)) {
        TYPE kept = held[tx];
        held[tx] = held[other];
        held[other] = kept;
      }
      __syncthreads();
    }
  keys[bx * X + tx] = held[tx];
}
#endif

#ifdef bodies
struct Body { TYPE x, y, z, mass; };
KERNEL k(const Body *all, TYPE *out, int n) {
  __shared__ Body tile[X];
  Body own = all[bx * X + tx];
  TYPE pull = 0;
  for (int first = 0; first < n; first += X) {
    if (first + tx < n) tile[tx] = all[first + tx];
    __syncthreads();
    for (int i = 0; i < X && first + i < n; i++)
      pull += tile[i].mass * (tile[i].x - own.x) * (tile[i].y - own.y) * (tile[i].z - own.z);
    __syncthreads();
  }
  out[bx * X + tx] = pull;
}
#endif

#ifdef exchange
KERNEL k(const TYPE *in, TYPE *out, int tiles) {
  __shared__ TYPE staged[2][X * (ITEMS + PAD)];
  for (int tile = 0; tile < tiles; tile++) {
    for (int i = tx; i < X * ITEMS; i += X)
      staged[tile & 1][i + PAD * (i / ITEMS)] = in[tile * X * ITEMS + i];
    __syncthreads();
    TYPE sum = 0;
    for (int i = 0; i < ITEMS; i++)
      out[(tile * X + tx) * ITEMS + i] = sum += staged[tile & 1][tx * (ITEMS + PAD) + i];
  }
}
#endif

#ifdef lookup
KERNEL k(const unsigned *table, const unsigned *in, unsigned *out, int n) {
  __shared__ unsigned boxes[ITEMS][256];
  for (int i = tx; i < ITEMS * 256; i += X) boxes[i / 256][i % 256] = table[i];
  __syncthreads();
  if (bx * X + tx >= n) return;
  unsigned state = in[bx * X + tx];
  for (int round = 0; round < RADIUS; round++)
    for (int i = 0; i < ITEMS; i++) state ^= boxes[i][state >> 8 * i & 255];
  out[bx * X + tx] = state;
}
#endif
