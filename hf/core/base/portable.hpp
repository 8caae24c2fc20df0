#pragma once

/// Marks a function that is written once and compiled for both the CPU and the GPU.
#ifdef __CUDACC__
#define HF_PORTABLE __host__ __device__
#else
#define HF_PORTABLE
#endif
