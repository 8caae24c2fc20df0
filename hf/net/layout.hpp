#pragma once

#include <span>
#include <vector>

#include "hf/core/buffer.hpp"
#include "hf/net/layer_layout.hpp"
#include "hf/net/loss_kind.hpp"

namespace hf {

inline constexpr Index widest_recurrent_layer = Index{1} << 16;

/// A checked architecture, with the places of its parameters. Users see a flat vector in PyTorch's order.
/// The backend stores each layer as LayerLayout says, and pads every row with zeros so that it starts on 16
/// bytes.
class Layout {
 public:
  /// Throws InputError if the architecture cannot be built.
  Layout(const Architecture& architecture, DType dtype);

  const std::vector<LayerLayout>& layers() const { return layers_; }
  DType dtype() const { return dtype_; }
  LossKind loss() const { return loss_; }
  Index inputs() const { return layers_.front().inputs; }
  Index outputs() const { return layers_.back().width; }
  Index flat_size() const { return layers_.back().flat_end(); }
  Index state_size() const { return layers_.back().state_first + layers_.back().state_size(); }
  bool is_recurrent() const { return state_size() > 0; }
  /// The inputs and all layers' sums added up: what one case needs of a sweep's memory.
  Index units() const;

  /// A stored vector of zeros.
  Buffer make_vector(Backend& backend) const { return {backend, dtype_, 1, layers_.back().stored_end()}; }

  void write(Backend& backend, std::span<const double> flat, const Tensor& stored) const;
  std::vector<double> read(Backend& backend, const Tensor& stored) const;

 private:
  std::vector<LayerLayout> layers_;
  DType dtype_;
  LossKind loss_;
};

}  // namespace hf
