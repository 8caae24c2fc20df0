#pragma once

#include "hf/api/network.hpp"
#include "hf/net/sweep/sweeps.hpp"
#include "hf/solver/linear/archive.hpp"

namespace hf {

class Journal;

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
  Journal* journal = nullptr;                     ///< While a resumable training goes on.
};

/// Only who may change a network gets a state that can be changed.
const NetworkState& state_of(const Network& network);
NetworkState& state_of(Network& network);

/// Throws InputError unless the view has a column for each of the net's inputs.
void validate_inputs(const Backend& backend, const Layout& layout, const ConstView& inputs);

struct Dataset;

/// As mean_loss, without the architecture's further terms.
double mean_output_loss(const Network& network, const Dataset& data);

}  // namespace hf
