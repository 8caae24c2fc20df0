#pragma once

#include "hf/core/kernels.hpp"
#include "hf/solver/summary.hpp"

namespace hf::kernels {

struct SolveOptions {
  double shift = 0;
  double tolerance = 1e-6;  ///< For |b - Ax| / |b|.
  Index max_steps = 1000;
};

struct SolveReport {
  CgExit exit = CgExit::residual;  ///< Only `residual` claims the tolerance.
  Index steps = 0;
};

/// Solves (a + shift I) x = b for a symmetric positive definite `a`, with the trainer's own CG loop.
/// It starts from zero, and waits for the result.
SolveReport conjugate_gradient(const BackendHandle& backend, ConstView a, ConstView b, View x,
                               SolveOptions options = {});

}  // namespace hf::kernels
