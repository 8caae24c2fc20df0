#pragma once

#include <optional>

#include "hf/net/case_set.hpp"
#include "hf/net/loss_head.hpp"
#include "hf/solver/objective.hpp"

namespace hf {

/// How many rows to take through the net at once: the user's number of cases, or else what the plan allows.
Index chunk_rows_for(const Layout& layout, const CaseSet& cases, std::optional<Index> chunk_size = {});

/// The loss on cases that are evaluated only once, and the optional gradient. Both are of all ranks' cases.
double loss_on(const Layout& layout, const Tensor& parameters, const CaseSet& cases,
               const Tensor& gradient = {});

/// Computes this rank's part of a net's loss and gradient on any cases, a chunk at a time, and reads back one
/// number.
class Evaluator {
 public:
  /// For cases of `fewest_steps` or more. A chunk must have room for a recurrent net's longest
  /// case.
  Evaluator(Backend& backend, const Layout& layout, Index chunk_rows, Index fewest_steps,
            Index truncation = 0);

  double loss(const Tensor& parameters, const CaseSet& cases) { return gradient(parameters, cases, {}, {}); }

  /// Returns the loss. Both outputs are optional; `squares` is as in Objective::gradient.
  double gradient(const Tensor& parameters, const CaseSet& cases, const Tensor& gradient,
                  const Tensor& squares);

  /// As in Objective, for a first term that works output by output.
  Scatter scatter(const Tensor& parameters, const CaseSet& cases);

 private:
  Index chunk_rows_of(const CaseSet& cases) const;
  void go_layer_by_layer();
  void whole_adjoint(const op::Mlp& net, const Tensor& deltas, double factor, const op::Out& gradient);

  Backend& backend_;
  const Layout& layout_;
  Index chunk_rows_, fewest_steps_, truncation_;
  LossHead head_;
  Buffer total_;
  std::optional<Trace> trace_;
  // For a feed-forward net's whole adjoint sweep.
  Buffer deltas_, room_;
  // For sweeps that go layer by layer.
  std::optional<Rooms> derivatives_;
  Buffer squared_inputs_;
};

}  // namespace hf
