"""HIP kernels whose LDS pointers take the long way round. Each is right with `SYNC` as `sync()`."""

import random

_KERNELS = {
    "bump allocator": """
        struct Arena { unsigned long at;
          DEVICE float *take(int n) { at = (at + 63) & ~63ul; auto p = (float *)at; at += 4 * n; return p; } };
        KERNEL k(float *o) {
          extern __shared__ char raw[];
          Arena arena{(unsigned long)(raw + 4)};
          float *a = arena.take(256), *b = arena.take(256);
          a[T] = o[T]; b[T] = 1; SYNC; o[T] = a[255 - T] + b[T];
        }""",
    "integer round trip": """
        KERNEL k(float *o) {
          __shared__ float a[256], b[256];
          a[T] = 0;
          *(float *)((unsigned long)b + 4 * T) = o[T]; SYNC;
          o[T] = *(float *)((unsigned long)b + (4 * T ^ 1020)) + a[T];
        }""",
    "copied struct": """
        struct Tile { int rows; float *data; char tag; long stride; };
        DEVICE float at(Tile tile, int i) { return tile.data[i * tile.stride]; }
        KERNEL k(float *o) {
          __shared__ float s[256];
          Tile first{256, s, 'a', 1}, second = first, third;
          third = second;
          third.data[T] = o[T]; SYNC; o[T] = at(third, 255 - T);
        }""",
    "table of pointers": """
        KERNEL k(float *o) {
          __shared__ float a[256], b[256];
          float *stages[2] = {a, b};
          a[T] = o[T]; sync();
          for (int j = 0; j < 6; ++j) { stages[~j & 1][T] = stages[j & 1][255 - T]; SYNC; }
          o[T] = a[T];
        }""",
    "pointer by thread": """
        KERNEL k(float *o) {
          __shared__ float a[128], b[128];
          float *halves[2]; halves[0] = a; halves[1] = b;
          halves[T >> 7][T & 127] = o[T]; SYNC; o[T] = halves[~T >> 7 & 1][T & 127];
        }""",
    "returned and passed by reference": """
        DEVICE void carve(float *&cursor, float **out) { *out = cursor; cursor += 256; }
        DEVICE float *base() { __shared__ float pool[512]; return pool; }
        KERNEL k(float *o) {
          float *cursor = base(), *a, *b;
          carve(cursor, &a); carve(cursor, &b);
          a[T] = 1; b[T] = o[T]; SYNC; o[T] = b[255 - T] + a[T];
        }""",
    "function pointer": """
        DEVICE __attribute__((noinline)) float mirror(float *s) { return s[255 - T]; }
        KERNEL k(float *o) {
          __shared__ float s[256];
          float (*read)(float *) = mirror;
          s[T] = o[T]; SYNC; o[T] = read(s);
        }""",
}
RACY = {name: source.replace("SYNC", "") for name, source in _KERNELS.items()}
CORRECT = {name: source.replace("SYNC", "sync()") for name, source in _KERNELS.items()}
PROGRAMS = {**RACY, **{f"{name}, correct": source for name, source in CORRECT.items()}}


def random_program(seed):
    """Stores, loads, atomics and barriers at random indices, under guards and in loops."""
    rng = random.Random(seed)

    def index():
        return rng.choice(["T", "255 - T", "T ^ 1", "T * 2", "(T + n) & 255", "T / 3", "(int)(T * .5f)", "__builtin_ctz(T + 1)"])  # fmt: skip

    def statement(depth):
        array = rng.choice("ab")
        simple = [f"{array}[{index()}] = sum;", f"sum += {array}[{index()}];", "sync();"]
        simple += [
            f"sum += __atomic_{rng.choice(['fetch_add', 'exchange_n'])}(&{array}[{index()}], 1, 0);"
        ]
        if depth > 1 or rng.random() < 0.7:
            return rng.choice(simple)
        head = rng.choice(["if (T < 100)", "if (n > 3)", "for (int i = 0; i < 3; ++i)"])
        return f"{head} {{ {statement(depth + 1)} {statement(depth + 1)} }}"

    return f"""KERNEL k(int *o, int n) {{
      __shared__ int a[256], b[512];
      int sum = o[T]; a[T] = b[T] = sum; sync();
      {" ".join(statement(0) for _ in range(5))}
      o[T] = sum + a[T] + b[T];
    }}"""
