#pragma once

#include <optional>

#include "hf/net/data/case_set.hpp"
#include "hf/net/sweep/loss_head.hpp"

namespace hf {

/// How many rows to take through the net at once: the user's number of cases, or else what the plan allows.
Index chunk_rows_for(const Layout& layout, const CaseSet& cases, std::optional<Index> chunk_size = {});

/// The loss on cases that are evaluated only once, and the optional gradient.
double loss_on(const Layout& layout, const Tensor& parameters, const CaseSet& cases,
               const Tensor& gradient = {});

/// Calls `visit(rows, the number of their first, the net's values on them)` down this rank's cases.
void sweep_forward(const Layout& layout, const Tensor& parameters, const CaseSet& cases,
                   const std::function<void(const Rows&, Index, const Activations&)>& visit);

/// Throws InputError unless all ranks of the cases hold the same parameters.
void require_same_weights(const CaseSet& cases, const Tensor& parameters);

/// Computes a net's loss and gradient on any cases, a chunk at a time. Each rank takes its own cases, and all
/// get the same sums.
class Evaluator {
 public:
  /// For cases of `fewest_steps` or more. A chunk must hold a recurrent net's longest case.
  Evaluator(Backend& backend, const Layout& layout, Index chunk_rows, Index fewest_steps,
            Index truncation = 0);

  double loss(const Tensor& parameters, const CaseSet& cases) { return gradient(parameters, cases, {}, {}); }

  /// Returns the loss. Both outputs are optional; `squares` is as in Objective::gradient. The adjoint sweep
  /// may take the Jacobian at other parameters, as Linearization::chord_gradient does.
  double gradient(const Tensor& parameters, const CaseSet& cases, const Tensor& gradient,
                  const Tensor& squares, const Tensor& jacobian_at = {});

  /// As in NoiseModel, for a first term that works output by output.
  double equivalent_squared_loss(const Tensor& parameters, const CaseSet& cases);

 private:
  Index chunk_rows_of(const CaseSet& cases) const;
  void go_layer_by_layer();
  void fused_gradient(const op::Mlp& net, const Tensor& deltas, double factor, const op::Out& gradient);

  Backend& backend_;
  const Layout& layout_;
  Index chunk_rows_, fewest_steps_, truncation_;
  LossHead head_;
  Buffer total_;
  std::optional<Trace> trace_;
  // For the fused adjoint sweep.
  Buffer deltas_, workspace_;
  // For sweeps that go layer by layer.
  std::optional<ActivationBuffers> derivatives_;
  Buffer squared_inputs_;
};

}  // namespace hf
