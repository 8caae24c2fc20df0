#pragma once

#include "hf/api/network.hpp"
#include "hf/net/sweep/sweeps.hpp"
#include "hf/solver/linear/archive.hpp"

namespace hf {

/// What a file should hold of a net: the best weights so far, and the state of a resumable run, or none.
struct Checkpoint {
  Architecture architecture;
  DType dtype;
  std::vector<double> parameters;
  SavedState run;
};

struct NetworkState {
  NetworkState(const BackendHandle& backend_handle, const Architecture& shape, DType dtype);

  BackendHandle handle;  ///< First, so that it outlives the buffers.
  Backend& backend;
  Architecture architecture;
  Layout layout;
  Buffer parameters;
  // One chunk of prediction.
  Buffer inputs;
  Trace trace;
  std::shared_ptr<const SavedState> saved_run{};  ///< If the last training was resumable.
  std::function<Checkpoint()> checkpoint{};       ///< While a resumable training goes on.
  /// Whether it only stands in for the net that a model's first fit will choose. Setting or training its
  /// weights ends that.
  bool is_placeholder = false;
};

Checkpoint checkpoint_of(const Network& network);

/// Only who may change a network gets a state that can be changed.
const NetworkState& state_of(const Network& network);
NetworkState& state_of(Network& network);

/// Throws InputError unless the view has a column for each of the net's inputs.
void validate_inputs(const Backend& backend, const Layout& layout, const ConstView& inputs);

struct Dataset;

/// As mean_loss, without the architecture's further terms.
double mean_output_loss(const Network& network, const Dataset& data);

}  // namespace hf
