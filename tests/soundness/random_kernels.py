"""Seeded HIP kernels whose LDS use depends on arguments, the workgroup and loaded data.

Most of what is drawn is right. Now and then a barrier is dropped or guarded, an index is left
unbounded, or a store is skipped, so that about half of the kernels have a fault for some input.
"""

import random

THREADS, WORDS, DATA = 128, 256, 1024
"""The block, the one LDS array, and the input. So an overrun leaves LDS."""

_PRELUDE = f"""
#define B ((int)__builtin_amdgcn_workgroup_id_x())
#define IN(i) in[(i) & {DATA - 1}]
#define SYNC {{ sync(); barriers++; }}
#define USE(v) acc = acc * 31 + (v)
#define ROLLED _Pragma("nounroll")
extern "C" __attribute__((global, amdgpu_flat_work_group_size({THREADS}, {THREADS})))
void k(unsigned *__restrict__ out, const int *__restrict__ in, int n, int m, int flag) {{
  __shared__ unsigned s[{WORDS}];
  unsigned acc = IN(B + T), barriers = 0;
"""
_END = f"""
  out[(B * {THREADS} + T) * 2] = acc;
  out[(B * {THREADS} + T) * 2 + 1] = barriers + 1;
}}"""
_UNIFORM = (
    *("flag", "!flag", "n > m", "n & 1", "m == 3", "n > 300"),
    *("B == 0", "B & 1", "IN(B) & 1", "IN(n) > 2"),
)
_DIVERGENT = ("T < n", "T + m < n", "B * 128 + T < n", "IN(T) & 1", "T < 64", "T % 4 == 0")
_OWN = ("T", "T", "127 - T", "T ^ 64", "(T + n) & 127", "T ^ (m & 127)", "(T + B) & 127")
"""Each thread has another word."""
_ANY = (*_OWN, "0", "T / 2", "n & 127", "IN(T) & 127", "IN(B) & 127")
_RISKY = ("T + 1", "T - 1", "T + (n & 3)", "T * 2 + B", "T + n", "m", "IN(T) & 511", "T * (m & 1)")
_LOOPS = (
    "int I = 0; I < n; I++",
    "int I = 0; I < m; I++",
    "int I = 0; I < n; I += 128",
    "int I = B; I < m; I += 3",
    "int I = m; I > 0; I >>= 1",
    "int I = 0; I < (IN(B) & 3); I++",
    "int I = 0; I < 3; I++",
)


def in_kernel(body):
    """Each thread gives out what it has used, and how many barriers it has passed."""
    return _PRELUDE + body + _END


class RandomKernel:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.risk = self.random.choice((0.03, 0.08, 0.15))
        self.counters = []
        start = "" if self._slips() else f"s[T] = T; s[T + 128] = n; {self._barrier()}\n"
        self.source = in_kernel(start + self._statements(self.random.choice((1, 1, 2))))

    def _slips(self):
        return self.random.random() < self.risk

    def _pick(self, usual, risky=()):
        return self.random.choice(risky if risky and self._slips() else usual)

    def _uniform(self):
        trips = (each for i in self.counters for each in (f"{i} & 1", f"{i} == 2", f"IN({i}) & 1"))
        return self._pick((*_UNIFORM, *trips), _DIVERGENT)

    def _barrier(self):
        guard = self.random.choice(_UNIFORM + _DIVERGENT)
        return self._pick(["SYNC"], ["", "", f"if ({guard}) SYNC"])

    def _guard(self):
        ragged = (f"{i} + T < n" for i in self.counters)
        condition = self.random.choice((*_UNIFORM, *_DIVERGENT, *ragged, *ragged))
        return f"if ({condition}) " * (self.random.random() < 0.35)

    def _half(self):
        return self._pick(("0", "0", "1", "flag & 1", *(f"{i} & 1" for i in self.counters)))

    def _write(self, half):
        index = self._pick(_OWN, (*_RISKY, "T / 2", "T & 63", "IN(T) & 127"))
        return f"{self._guard()}s[({half}) * 128 + ({index})] = acc + T;"

    def _read(self, half):
        return f"{self._guard()}USE(s[({half}) * 128 + ({self._pick(_ANY, _RISKY)})]);"

    def _statements(self, depth, most=2):
        kinds = [self._exchange, self._exchange, self._broadcast, self._count, self._tree]
        nested = [self._loop, self._loop, self._branch, self._double_buffer, self._fetch]
        kinds += [lambda kind=kind: kind(depth - 1) for kind in nested] * depth
        return "\n".join(self._pick(kinds)() for _ in range(self.random.randint(1, most)))

    def _exchange(self):
        half = self._half()
        return f"{self._write(half)} {self._barrier()} {self._read(half)} {self._barrier()}"

    def _broadcast(self):
        """Through LDS, a value becomes a flag that every thread has."""
        value = self._pick(("n", "IN(B)", "m * B"), ("T", "IN(T)", "T / 64"))
        writer = self._pick(("", "if (T == 0)", "if (T == 77)"), ("if (T == n)",))
        body = self._pick((self._exchange(), "acc++;"))
        return (
            f"{writer} s[5] = {value}; {self._barrier()}"
            f"{{ int seen = s[5]; {self._barrier()} if (seen & 1) {{ {body} }} }}"
        )

    def _count(self):
        index = self._pick(("IN(T) & 255", "IN(T + n) & 7", "0"), ("IN(T) & 511", "n"))
        add = f"__hip_atomic_fetch_add(&s[{index}], 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);"
        return f"{self._guard()}{add} {self._barrier()} {self._read('0')} {self._barrier()}"

    def _tree(self):
        first = self._pick(("64", "flag ? 64 : 16"), ("128", "n"))
        return (
            f"ROLLED for (int w = {first}; w > 0; w >>= 1) "
            f"{{ if (T < w) s[T] += s[T + w]; {self._barrier()} }} USE(s[0]); {self._barrier()}"
        )

    def _in_loop(self, body, head=None):
        counter = f"i{len(self.counters)}"
        if not head:
            heads = _LOOPS[1:] if self.counters else _LOOPS
            head = self._pick(heads, ("int I = T; I < n; I += 128",))
        self.counters.append(counter)
        inside = body(counter)
        self.counters.pop()
        return f"ROLLED for ({head.replace('I ', counter + ' ').replace('I+', counter + '+')}) {{\n{inside}\n}}"

    def _loop(self, depth):
        def body(_):
            leave = f"if ({self._uniform()}) {self._pick(('break', 'continue'))};"
            parts = [self._statements(depth), leave * (self.random.random() < 0.3)]
            return "\n".join(self.random.sample(parts, 2))

        return self._in_loop(body)

    def _branch(self, depth):
        if self.random.random() < 0.15:
            return f"if ({self._pick(_UNIFORM, _DIVERGENT)}) return;"
        otherwise = self._statements(depth) * self.random.randrange(2)
        return f"if ({self._uniform()}) {{\n{self._statements(depth)}\n}} else {{\n{otherwise}\n}}"

    def _double_buffer(self, _):
        def body(i):
            filled = self._pick((f"({i} + 1) & 1",), (f"{i} & 1", "1"))
            return f"{self._barrier()} {self._write(filled)} {self._read(f'{i} & 1')}"

        loop = self._in_loop(body, "int I = 0; I < m; I++")
        last = self._pick(("m > 0 ? m & 1 : 0", "0"))
        return f"{self._write('0')}\n{loop}\n{self._barrier()} {self._read(last)} {self._barrier()}"

    def _fetch(self, _):
        """A pipeline of direct loads, with bare barriers and the waits spelt out."""

        def load(half):
            to = f"(__attribute__((address_space(3))) void *)(s + ({half}) * 128 + (T & 64))"
            return f"__builtin_amdgcn_global_load_lds((void *)&IN(T + n), {to}, 4, 0, 0);"

        def bare(count):
            return f'asm volatile("s_waitcnt {count}\\ns_barrier" ::: "memory"); barriers++;'

        def body(i):
            wait = self._pick(("vmcnt(1)", "vmcnt(0)"), ("vmcnt(2)", "lgkmcnt(0)"))
            read = f"USE(s[({i} & 1) * 128 + (T ^ 64)]);"
            return f"{load(f'({i} + 1) & 1')} {bare(wait)} {read} {self._pick([bare('lgkmcnt(0)')], [''])}"

        loop = self._in_loop(body, "int I = 0; I < m; I++")
        return f"{load('0')}\n{loop}\n{self._pick([bare('vmcnt(0)')], [bare('lgkmcnt(0)')])}"
