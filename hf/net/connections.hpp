#pragma once

#include "hf/net/trace.hpp"

namespace hf {

/// The linear part of a layer: from its sources and addends to its sums. `vector` is the parameters, or a
/// direction among them.
struct Connections {
  Backend& backend;
  const LayerLayout& layer;
  Stretch at{};

  /// sums = x W' + the addends, where x is the sources side by side. A recurrent layer's W includes its
  /// biases. `inputs` is LayerTrace's, and is filled first if it is not a source itself.
  void forward(const Tensor& parameters, const NetRoom& values, const Tensor& inputs,
               const Tensor& sums) const;

  /// sums += dx W' + the addends' changes
  void tangent(const Tensor& parameters, const NetRoom& d, const Tensor& sums) const;

  /// Gives each source its part of `deltas` W.
  void pass_to_sources(const Tensor& vector, const Tensor& deltas, const NetRoom& d, Reached& reached) const;
  /// Also gives each addend the deltas.
  void adjoint(const Tensor& parameters, const Tensor& deltas, const NetRoom& d, Reached& reached) const;

  /// The derivatives at the matrix, and at a dense layer's bias, over all rows.
  void collect(const Tensor& deltas, const Tensor& inputs, double factor, const op::Out& result) const;

 private:
  void add_addends(const NetRoom& room, const Tensor& sums) const;
};

}  // namespace hf
