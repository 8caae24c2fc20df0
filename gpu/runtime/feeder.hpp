#pragma once

#include <array>

#include "gpu/runtime/context.hpp"
#include "hf/core/backend/backend.hpp"

namespace hf::gpu {

/// Backend::feed. The host fills page-locked memory, a stream of its own copies that to the GPU, and the
/// context's stream moves it into place. With two slots, filling, copying and computing all overlap.
class Feeder {
 public:
  void feed(Context& context, const std::vector<Tensor>& targets, const Filler& fill);

 private:
  struct Slot {
    Owned<void*, cudaFreeHost> host;
    Memory device;
    std::size_t bytes = 0;
    Event arrived = make_event(), used = make_event();

    void reserve(std::size_t needed);
  };

  Stream stream_ = make_stream();
  std::array<Slot, 2> slots_;
  std::size_t turn_ = 0;
};

}  // namespace hf::gpu
