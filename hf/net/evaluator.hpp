#pragma once

#include <optional>

#include "hf/net/loss_head.hpp"

namespace hf {

/// How many rows to take through the net at once: the user's number of cases, or else what suits the device.
Index chunk_rows_for(const Backend& backend, const Layout& layout, const Batch& batch,
                     std::optional<Index> chunk_size);

/// The loss on a batch that is evaluated only once.
double loss_on(Backend& backend, const Layout& layout, const Tensor& parameters, const Batch& batch);

/// Computes a net's loss and gradient on any batch, a chunk at a time, and reads back one number.
class Evaluator {
 public:
  /// For batches with cases of `fewest_steps` or more. A chunk must have room for a recurrent net's longest
  /// case.
  Evaluator(Backend& backend, const Layout& layout, Index chunk_rows, Index fewest_steps,
            Index truncation = 0);

  double loss(const Tensor& parameters, const Batch& batch) { return gradient(parameters, batch, {}, {}); }

  /// Returns the loss. Both outputs are optional; `squares` is as in Objective::gradient.
  double gradient(const Tensor& parameters, const Batch& batch, const Tensor& gradient,
                  const Tensor& squares);

  /// As in Objective, for a first term that works output by output.
  double equivalent_squared_loss(const Tensor& parameters, const Batch& batch);

 private:
  std::vector<Chunk> chunks_of(const Batch& batch) const;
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
