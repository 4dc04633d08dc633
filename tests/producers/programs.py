"""Small HIP programs. A comment in capitals marks a line that a test asks for."""

from pathlib import Path

TILED = (Path(__file__).parent / "sources" / "tiled.hip").read_text()
HEAD = "#include <hip/hip_runtime.h>\n"
TRANSPOSE = f"""{HEAD}extern "C" __global__ void k(const int *in, int *out) {{
  __shared__ int tile[32][32]; // TILE
  int x = threadIdx.x % 32, y = threadIdx.x / 32;
  for (int r = y; r < 32; r += 8)
    tile[r][x] = in[r * 32 + x]; // WRITE
  __syncthreads();
  for (int r = y; r < 32; r += 8)
    out[r * 32 + x] = tile[x][r]; // READ
}}
"""
RACY = TRANSPOSE.replace("  __syncthreads();\n", "")


def line_of(text, mark):
    (number,) = (n for n, line in enumerate(text.split("\n"), 1) if mark in line)
    return number


def faults(report):
    return [(each.code, each.line) for each in report.findings if each.is_fault]
