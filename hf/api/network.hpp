#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hf/api/architecture.hpp"
#include "hf/api/backend_handle.hpp"
#include "hf/api/matrix.hpp"
#include "hf/api/options.hpp"

namespace hf {

/// How weights are drawn. Biases and initial states start at 0, except that an LSTM's forget gate has a bias
/// of 1.
struct Initialization {
  enum class Scheme {
    gaussian,  ///< Variance 1 / inputs, or 2 / inputs for ReLU, softplus, SiLU, GELU and sine.
    uniform,   ///< The same variance.
    sparse,    ///< `connections` weights a unit, of variance 1, and the rest 0 (Martens 2010).
  };

  Scheme scheme = Scheme::gaussian;
  double scale = 1;  ///< Multiplies every weight but the recurrent ones.
  Index connections = 15;
  /// Each gate's recurrent matrix is scaled until its largest eigenvalue has this absolute value. Near 1, a
  /// layer starts with a long memory.
  double spectral_radius = 0.8;
  bool orthogonal = true;  ///< Recurrent matrices are orthogonal, instead of following the scheme.
};

/// How the weights from one source to one layer are drawn, by the names of Layer. From a recurrent layer to
/// itself, they are its recurrent weights.
struct ConnectionInitialization {
  std::string from;
  std::string to;
  Initialization initialization{};
};

struct NetworkOptions {
  DType dtype = DType::f32;
  std::uint64_t seed = 0;
  Initialization initialization{};
  std::vector<ConnectionInitialization> connections{};  ///< Exceptions to `initialization`.
};

/// A part of the flat parameter vector, with PyTorch's name and shape, such as "layers.0.weight_hh".
struct ParameterTensor {
  std::string name;
  std::vector<Index> shape;
  ParameterRange range;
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
  /// With several sources, a row has each one's weights in turn.
  /// A recurrent layer has weight_ih, weight_hh, bias_ih, bias_hh and then any learned initial_state.
  Index parameter_count() const;
  std::vector<double> parameters() const;
  void set_parameters(const std::vector<double>& flat);
  std::vector<ParameterTensor> tensors() const;
  /// All of one layer's weights, and all its biases. A learned initial state is in neither.
  ParameterRange weight_range(Index layer) const;
  ParameterRange bias_range(Index layer) const;

  /// A row of outputs for each row of inputs. With a softmax or logistic loss they are probabilities.
  /// A recurrent net takes the rows as the steps of one sequence.
  Matrix predict(ConstView inputs) const;

  /// With both views in GPU memory, this queues its work on the backend's stream and allocates nothing.
  void predict(ConstView inputs, View outputs) const;

  /// The derivatives of those outputs by the inputs. Each row of inputs gives a matrix with a row for each
  /// output and a column for each input, and these matrices are stacked on top of one another. For a
  /// recurrent net they are the derivatives of each step's outputs by that same step's inputs.
  Matrix jacobian(ConstView inputs) const;

  /// The state before a first step, as a row for each of that many sequences. It holds each recurrent layer's
  /// h in turn, with an LSTM's c after its h. A feed-forward net's state has no columns.
  Matrix initial_state(Index sequences = 1) const;

  /// Predicts the next steps of as many sequences as `state` has rows, and updates `state`. Each sequence
  /// gets an equal share of the inputs, as adjacent rows: one row for a single step.
  Matrix advance(ConstView inputs, View state) const;
  /// As the second form of predict.
  void advance(ConstView inputs, View state, View outputs) const;

 private:
  friend const NetworkState& state_of(const Network& network);
  friend NetworkState& state_of(Network& network);

  std::unique_ptr<NetworkState> state_;
};

}  // namespace hf
