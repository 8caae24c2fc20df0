#pragma once

#include "hf/net/trace.hpp"

namespace hf {

/// The sweeps through y = f(x W' + b). In each, `d` is the room for this layer's derivatives, and `below`
/// holds the derivatives at its inputs, which the first layer does not have.
struct DenseLayer {
  Backend& backend;
  const LayerLayout& layer;
  const LayerTrace& trace;

  void forward(const Tensor& parameters) const;
  void tangent(const Tensor& parameters, const Tensor& direction, const Tensor& below,
               const LayerRoom& d) const;
  void adjoint(const Tensor& parameters, const LayerRoom& d, const op::Out& below, double factor,
               const op::Out& result) const;
  void squared_adjoint(const LayerRoom& d, const Tensor& room_for_inputs, double factor,
                       const op::Out& result) const;

 private:
  void collect(const Tensor& deltas, const Tensor& inputs, double factor, const op::Out& result) const;
};

}  // namespace hf
