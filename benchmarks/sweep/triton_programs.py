"""Small Triton programs that use LDS in different ways."""

import triton
import triton.language as tl


@triton.jit
def matmul(a, b, c, m, n, k, lda, ldb, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    depth = tl.arange(0, BK)
    left = a + rows[:, None] * lda + depth[None, :]
    right = b + depth[:, None] * ldb + columns[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for _ in range(0, k, BK):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left += BK
        right += BK * ldb
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(c.dtype.element_ty), inside)


@triton.jit
def masked_matmul(a, b, c, m, n, k, lda, ldb, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """B is stored transposed, and K need not be a multiple of the tile."""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(k, BK)):
        depth = step * BK + tl.arange(0, BK)
        left = tl.load(a + rows[:, None] * lda + depth[None, :], depth[None, :] < k, 0.0)
        right = tl.load(b + columns[None, :] * ldb + depth[:, None], depth[:, None] < k, 0.0)
        total = tl.dot(left, right, total)
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(c.dtype.element_ty), inside)


@triton.jit
def attention(a, b, c, n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    head = tl.arange(0, BK)
    query = tl.load(a + rows[:, None] * BK + head[None, :])
    top = tl.full((BM,), -1e30, tl.float32)
    mass = tl.zeros((BM,), tl.float32)
    total = tl.zeros((BM, BK), tl.float32)
    for start in range(0, n, BN):
        keys = start + tl.arange(0, BN)
        scores = tl.dot(query, tl.load(b + keys[None, :] * BK + head[:, None]))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights = tl.exp(scores - new_top[:, None])
        decay = tl.exp(top - new_top)
        values = tl.load(b + (n + keys[:, None]) * BK + head[None, :])
        total = tl.dot(weights.to(query.dtype), values, total * decay[:, None])
        mass, top = mass * decay + tl.sum(weights, 1), new_top
    tl.store(c + rows[:, None] * BK + head[None, :], (total / mass[:, None]).to(query.dtype))


@triton.jit
def transpose(a, c, m, n, BM: tl.constexpr, BN: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    tile = tl.load(a + rows[:, None] * n + columns[None, :])
    tl.store(c + columns[:, None] * m + rows[None, :], tl.trans(tile))


@triton.jit
def normalize(a, c, n, BM: tl.constexpr, BN: tl.constexpr):
    columns = tl.arange(0, BM * BN)
    row = tl.load(a + tl.program_id(0) * n + columns, columns < n, 0.0).to(tl.float32)
    centred = row - tl.sum(row) / n
    scaled = centred * tl.rsqrt(tl.sum(centred * centred) / n + 1e-5)
    tl.store(c + tl.program_id(0) * n + columns, scaled.to(c.dtype.element_ty), columns < n)


@triton.jit
def column_argmax(a, c, n, BM: tl.constexpr, BN: tl.constexpr):
    tile = tl.load(a + tl.arange(0, BM)[:, None] * n + tl.arange(0, BN)[None, :])
    best = tl.argmax(tile.to(tl.float32), 0)
    tl.store(c + tl.arange(0, BN), best.to(c.dtype.element_ty))


@triton.jit
def running_sum(a, c, n, BM: tl.constexpr, BN: tl.constexpr):
    places = tl.arange(0, BM)[:, None] * n + tl.arange(0, BN)[None, :]
    sums = tl.cumsum(tl.load(a + places).to(tl.float32), 0)
    tl.store(c + places, sums.to(c.dtype.element_ty))


@triton.jit
def sort(a, c, BM: tl.constexpr, BN: tl.constexpr):
    places = tl.arange(0, BM * 8)
    tl.store(c + places, tl.sort(tl.load(a + places).to(tl.float32)).to(c.dtype.element_ty))


@triton.jit
def histogram(a, c, BM: tl.constexpr, BN: tl.constexpr):
    bins = tl.load(a + tl.arange(0, BM * 8)).to(tl.int32) & (BN - 1)
    tl.store(c + tl.arange(0, BN), tl.histogram(bins, BN).to(c.dtype.element_ty))


@triton.jit
def ticket(a, c, BM: tl.constexpr, BN: tl.constexpr):
    """One thread's atomic result reaches the others through LDS."""
    turn = tl.atomic_add(c.to(tl.pointer_type(tl.int32)), 1)
    places = tl.arange(0, BM * BN)
    tl.store(a + turn * BM * BN + places, tl.load(a + places))


PROGRAMS = [
    *(matmul, matmul, matmul, masked_matmul, masked_matmul, attention, attention),
    *(transpose, normalize, column_argmax, running_sum, sort, histogram, ticket),
]
