#pragma once

#include <span>
#include <vector>

#include "hf/core/buffer.hpp"
#include "hf/core/formulas.hpp"
#include "hf/net/architecture.hpp"
#include "hf/net/loss_kind.hpp"
#include "hf/solver/options.hpp"

namespace hf {

/// One layer's sizes, and its place in the two forms of the parameter vector.
struct LayerLayout {
  Index inputs = 0;
  Index width = 0;
  ActivationKind activation = ActivationKind::linear;
  Index flat_first = 0;
  Index stored_first = 0;
  Index stored_stride = 0;

  bool is_linear() const { return activation == ActivationKind::linear; }

  /// width x inputs, within a stored vector.
  Tensor weights(const Tensor& stored) const {
    return stored.carve(stored_first, width, inputs, stored_stride);
  }
  Tensor bias(const Tensor& stored) const {
    return stored.slice_cols(stored_first + width * stored_stride, width);
  }

  ParameterRange flat_weights() const { return {flat_first, width * inputs}; }
  ParameterRange flat_bias() const { return {flat_first + width * inputs, width}; }
};

/// A checked architecture, with the places of its parameters. Users see a flat vector in PyTorch's order:
/// each layer's weights row by row, then its bias. The backend stores them in that order too, but pads every
/// row with zeros so that it starts on 16 bytes.
class Layout {
 public:
  /// Throws InputError if the architecture cannot be built.
  Layout(const Architecture& architecture, DType dtype);

  const std::vector<LayerLayout>& layers() const { return layers_; }
  DType dtype() const { return dtype_; }
  LossKind loss() const { return loss_; }
  Index inputs() const { return layers_.front().inputs; }
  Index outputs() const { return layers_.back().width; }
  Index flat_size() const { return flat_size_; }
  /// The inputs and all layers' widths added up: what one case needs of a sweep's memory.
  Index units() const;

  /// A stored vector of zeros.
  Buffer make_vector(Backend& backend) const { return {backend, dtype_, 1, stored_size_}; }

  void write(Backend& backend, std::span<const double> flat, const Tensor& stored) const;
  std::vector<double> read(Backend& backend, const Tensor& stored) const;

 private:
  std::vector<LayerLayout> layers_;
  DType dtype_;
  LossKind loss_;
  Index flat_size_ = 0;
  Index stored_size_ = 0;
};

}  // namespace hf
