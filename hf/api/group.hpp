#pragma once

#include <functional>
#include <memory>

#include "hf/api/backend_handle.hpp"

namespace hf {

class Communicator;

/// Processes, or ranks, that train one net together, each on its own cases (docs/scaling.md). <hf/mpi.hpp>
/// makes one of a communicator. Copies share it, and one thread may use it at a time.
class Group {
 public:
  /// This process alone.
  Group() = default;

  /// From 0.
  int rank() const;
  int size() const;

  /// Every rank calls this. If `work` throws on one, it throws on all, with that message, so that none waits
  /// for ever. The library's own calls already do so. If `work` catches another rank's failure, this still
  /// throws it at the end.
  void together(const std::function<void()>& work) const;

 private:
  friend class Communicator;
  explicit Group(std::shared_ptr<Communicator> communicator) : ranks_(std::move(communicator)) {}

  std::shared_ptr<Communicator> ranks_;
};

/// Every rank calls this. The ranks on a machine take its GPUs in turn, from `gpu_index` on. Where the
/// options leave it open, they also share its cores and memory equally.
BackendHandle make_backend(BackendOptions options, const Group& group);

}  // namespace hf
