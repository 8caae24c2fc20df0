#pragma once

#include "hf/api/summary.hpp"
#include "hf/solver/objective/linearization.hpp"

namespace hf {

/// What the loss has to do with the targets' negative log-likelihood.
enum class Likelihood {
  unknown,
  exact,        ///< It is that, as a cross-entropy is.
  up_to_noise,  ///< It becomes that when divided by the noise's variance, as squared error does.
};

/// The sizes and traits from which the solver's settings are chosen.
struct ProblemShape {
  std::vector<WeightMatrix> matrices{};  ///< All parameters, or none if they have no such form.
  Index cases = 0;                       ///< In the training data, or 0 if the loss is no mean over cases.
  Index steps = 1;                       ///< The rows of a case.
  Index outputs = 1;                     ///< Of each row.
  Index targets = 0;                     ///< In all training cases, without the missing ones.
  double mean_weight = 1;                ///< Of the rows that count.
  Index most_cases_to_double = 0;        ///< A larger curvature batch takes too much memory to be doubled.
  bool has_validation = false;
  bool is_recurrent = false;
  bool has_squared_loss = false;
  Likelihood likelihood = Likelihood::unknown;
  /// An objective that holds G's entries names the preconditioner that it holds them for.
  std::optional<Preconditioner> explicit_preconditioner{};
  /// Whether its owner may replace the cases between updates, unknown to the solver.
  bool batch_may_change = false;
};

/// In cases. The curvature batch is drawn from the gradient batch, and may be empty.
struct BatchSizes {
  Index gradient = 0, curvature = 0;
};

enum class Cases { gradient_batch, training, validation };

/// All that the solver knows of a problem. Parameters and gradients are one row in backend memory. Entries
/// that the objective does not use, such as padding, are zero, and it never writes anything else there. If
/// several ranks share the cases, every result is that of all of them, and has the same bits on each.
class Objective : Immovable {
 public:
  virtual ~Objective() = default;

  virtual ProblemShape shape() const = 0;

  /// Comes before any use of the batches, and ends the life of the linearisation that it returned before.
  virtual Linearization set_batch_sizes(BatchSizes sizes) = 0;
  /// Draws both batches, which depend on nothing but the two arguments.
  virtual void choose_batches(std::uint64_t seed, Index update) = 0;

  virtual double loss(Cases cases, const Tensor& parameters) = 0;
  /// Returns the loss on the gradient batch. The optional `squares` gets the mean over the cases of each
  /// case's squared gradient.
  virtual double gradient(const Tensor& parameters, const Tensor& gradient, const Tensor& squares) = 0;
  /// Moves the linearisation to these parameters, on the curvature batch. They must stay as they are while it
  /// is used, and be the same tensor in every call.
  virtual void linearize(const Tensor& parameters) = 0;
};

/// The parameters that a solver may write to.
struct Variables {
  Backend& backend;
  Tensor values;
  Tensor mask{};  ///< Optional: 0 for each frozen parameter, and 1 for the others.

  Buffer make_vector() const { return Buffer::like(backend, values); }
  void zero_frozen(const Tensor& vector) const {
    if (mask) backend.run(op::Multiply{vector, mask, vector});
  }
};

}  // namespace hf
