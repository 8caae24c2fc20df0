#pragma once

#include <memory>

#include "hf/solver/approximate_inverse.hpp"
#include "hf/solver/conjugate_gradient.hpp"
#include "hf/solver/damping.hpp"
#include "hf/solver/objective.hpp"

namespace hf {

/// The solver's options, with every choice made. The choices depend on sizes alone, and not on the device.
struct Recipe {
  Preconditioner preconditioner = Preconditioner::none;
  Index sampled_cases = 0;  ///< By the preconditioner.
  CgSettings cg{};
  DampingRule damping{};
  bool tunes_weight_decay = false;
  bool tries_steps_elsewhere = true;  ///< On the next gradient batch, if that is a sample.

  bool solves_exactly() const { return preconditioner == Preconditioner::cholesky; }
};

/// Throws InputError if the problem does not suit the preconditioner that is asked for.
Recipe choose_recipe(const ProblemShape& shape, const TrainOptions& options);

/// The most memory that a run with this recipe holds, beside the objective's and its samplers'.
struct SolverSize {
  double vectors = 0;  ///< Like the parameters.
  double bytes = 0;
};

SolverSize size_of(const Recipe& recipe, const ProblemShape& shape, DType dtype);

/// Null for none.
std::unique_ptr<ApproximateInverse> make_preconditioner(Backend& backend, Objective& objective,
                                                        const Tensor& parameters, const Recipe& recipe,
                                                        std::uint64_t seed);

}  // namespace hf
