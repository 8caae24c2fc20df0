#pragma once

#include "hf/net/trace.hpp"

namespace hf {

/// The sweeps through a recurrent layer, with the arguments of DenseLayer's. Only the product with the
/// previous outputs depends on the step before, so a sweep is one scan, and large products over all steps at
/// once.
struct RecurrentLayer {
  Backend& backend;
  const LayerLayout& layer;
  const LayerTrace& trace;
  Index truncation = 0;

  void forward(const Tensor& parameters) const;
  void tangent(const Tensor& parameters, const Tensor& direction, const Tensor& below,
               const LayerRoom& d) const;
  void adjoint(const Tensor& parameters, const LayerRoom& d, const op::Out& below, double factor,
               const op::Out& result) const;
  void squared_adjoint(const LayerRoom& d, const Tensor& room_for_inputs, double factor,
                       const op::Out& result) const;

 private:
  bool starts_from_parameters() const { return layer.learns_initial_state && !trace.inputs.states; }
  void write_learned_state(const Tensor& vector, const Tensor& target) const;
  void write_initial_state(const Tensor& parameters, const Tensor& target) const;
  void scan(Sweep sweep, const Tensor& parameters, const LayerRoom& room) const;
  void collect(const LayerRoom& d, double factor, const op::Out& result) const;
};

}  // namespace hf
