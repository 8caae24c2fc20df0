#pragma once

// What the Kronecker and low-rank preconditioners know of a problem: its parameters are weight matrices, and
// a row of the curvature's square root has, for each matrix, the outer product of two vectors.

#include <cstdint>
#include <optional>
#include <vector>

#include "hf/core/tensor.hpp"
#include "hf/solver/summary.hpp"

namespace hf {

/// A rectangle of a matrix.
struct Block {
  Index first_row = 0, rows = 0;
  Index first_col = 0, cols = 0;

  Tensor of(const Tensor& matrix) const {
    return matrix.slice_rows(first_row, rows).slice_cols(first_col, cols);
  }
};

/// The place in the parameter vector of W and the optional b, in a map x -> W x + b.
struct WeightMatrix {
  Index first = 0;
  Index rows = 0, cols = 0, stride = 0;
  std::optional<Index> bias_first{};
  std::vector<Block> holes{};  ///< The parts of W that are no parameters, and must stay 0.

  Tensor weights(const Tensor& vector) const { return vector.carve(first, rows, cols, stride); }
  Tensor bias(const Tensor& vector) const {
    return bias_first ? vector.slice_cols(*bias_first, rows) : Tensor{};
  }
};

/// What the loss has to do with the targets' log-likelihood.
enum class Likelihood {
  unknown,
  itself,
  of_errors,  ///< It is one when it is divided by a measure of the noise.
};

struct ProblemShape {
  std::vector<WeightMatrix> matrices{};  ///< All parameters, or none if they have no such form.
  Index cases = 0;                       ///< In the curvature batch.
  Index steps = 1;                       ///< The rows of a case.
  Index outputs = 1;                     ///< Of each row.
  bool is_recurrent = false;
  bool has_squared_loss = false;
  Index targets = 0;       ///< In all training cases, without the missing ones.
  double mean_weight = 1;  ///< Of the rows that count.
  Likelihood likelihood = Likelihood::unknown;
  /// If the objective makes its own, from what it holds of the curvature.
  std::optional<Preconditioner> own_preconditioner{};
};

/// One matrix's part of a sample, with a row for each use of the matrix.
struct MatrixSample {
  Tensor inputs;
  Tensor deltas;  ///< The derivative of a random combination of the case's outputs with respect to W x + b.
};

/// The combination is s' H^(1/2) outputs, with random signs s. So with g the sum of delta x' over a case's
/// rows, the mean of g g' is the Gauss-Newton matrix.
class CurvatureSampler {
 public:
  CurvatureSampler() = default;
  CurvatureSampler(const CurvatureSampler&) = delete;
  CurvatureSampler& operator=(const CurvatureSampler&) = delete;
  virtual ~CurvatureSampler() = default;

  /// In the order of the matrices, and valid until the next call. Cases come from the present curvature
  /// batch.
  virtual std::vector<MatrixSample> draw(const Tensor& parameters, std::uint64_t seed, Index update) = 0;
};

}  // namespace hf
