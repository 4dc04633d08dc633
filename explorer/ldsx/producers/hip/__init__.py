"""HIP, CUDA and OpenCL sources, compiled by the user's clang."""
