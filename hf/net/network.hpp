#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "hf/core/backend_handle.hpp"
#include "hf/core/matrix.hpp"
#include "hf/net/architecture.hpp"
#include "hf/solver/options.hpp"

namespace hf {

/// How weights are drawn. Biases start at 0.
struct Initialization {
  enum class Scheme {
    gaussian,  ///< Variance 1 / inputs, or 2 / inputs for a ReLU layer.
    uniform,   ///< The same variance.
    sparse,    ///< `connections` weights a unit, of variance 1, and the rest 0 (Martens 2010).
  };

  Scheme scheme = Scheme::gaussian;
  double scale = 1;  ///< Multiplies every weight.
  Index connections = 15;
};

struct NetworkOptions {
  DType dtype = DType::f32;
  std::uint64_t seed = 0;
  Initialization initialization{};
};

struct NetworkState;

/// A net with its weights, on one backend. It works on the numbers as they are given; hf::Model adds scaling.
class Network {
 public:
  Network(const BackendHandle& backend, const Architecture& architecture, const NetworkOptions& options = {});
  Network(Network&& other) noexcept;
  Network& operator=(Network&& other) noexcept;
  ~Network();

  const BackendHandle& backend() const;
  const Architecture& architecture() const;
  DType dtype() const;

  /// The flat vector is in PyTorch's order: each layer's weights, width x inputs row by row, then its bias.
  Index parameter_count() const;
  std::vector<double> parameters() const;
  void set_parameters(const std::vector<double>& flat);
  ParameterRange weight_range(Index layer) const;
  ParameterRange bias_range(Index layer) const;

  /// A row of outputs for each row of inputs. With a softmax or logistic loss they are probabilities.
  Matrix predict(ConstView inputs) const;

  /// With both views in GPU memory, this queues its work on the backend's stream and allocates nothing.
  void predict(ConstView inputs, View outputs) const;

 private:
  friend NetworkState& state_of(const Network& network);

  std::unique_ptr<NetworkState> state_;
};

}  // namespace hf
