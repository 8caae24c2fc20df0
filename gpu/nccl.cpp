// NCCL is loaded when ranks first need it, so that a program without ranks runs where it is not installed.

#include <algorithm>
#include <cstdlib>

#include <dlfcn.h>
#include <fmt/core.h>

#include "gpu/runtime/driver.hpp"
#include "gpu/runtime/status.hpp"
#include "hf/api/error.hpp"
#include "hf/core/backend/factories.hpp"
#include "hf/core/ranks/communicator.hpp"

#if __has_include(<nccl.h>)
#include <nccl.h>

namespace hf {
namespace {

class Nccl {
  void* library_ = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);

  template <class Function>
  Function* find(const char* name) const {
    return library_ == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(library_, name));
  }

 public:
  static const Nccl& get() {
    static const Nccl nccl;
    return nccl;
  }

  bool is_loaded() const { return async_error != nullptr; }  // The newest of these, from version 2.4.

  void check(ncclResult_t status) const {
    if (status == ncclSuccess) return;
    throw DeviceError(fmt::format(
        "NCCL failed: {}; NCCL_DEBUG=WARN says more, and HFOPT_NCCL=0 does without it", error_text(status)));
  }

  decltype(&ncclGetUniqueId) make_id = find<decltype(ncclGetUniqueId)>("ncclGetUniqueId");
  decltype(&ncclCommInitRank) start = find<decltype(ncclCommInitRank)>("ncclCommInitRank");
  decltype(&ncclCommAbort) end = find<decltype(ncclCommAbort)>("ncclCommAbort");
  decltype(&ncclAllReduce) all_reduce = find<decltype(ncclAllReduce)>("ncclAllReduce");
  decltype(&ncclCommGetAsyncError) async_error =
      find<decltype(ncclCommGetAsyncError)>("ncclCommGetAsyncError");
  decltype(&ncclGetErrorString) error_text = find<decltype(ncclGetErrorString)>("ncclGetErrorString");
};

class NcclLink final : public GpuLink {
 public:
  NcclLink(const Place& place, int gpu_index, const ncclUniqueId& id) : gpu_(gpu_index) {
    const gpu::DeviceScope scope(gpu_);
    nccl_.check(nccl_.start(&communicator_, place.size, id, place.rank));
  }

  // No sum is under way, and unlike ncclCommDestroy this waits for no other rank.
  ~NcclLink() override {
    const gpu::DeviceScope scope(gpu_);
    nccl_.end(communicator_);
  }

  void sum(const Tensor& row, void* stream) override {
    const gpu::DeviceScope scope(gpu_);
    auto* const queue = static_cast<cudaStream_t>(stream);
    const ncclDataType_t type = row.dtype == DType::f32   ? ncclFloat32
                                : row.dtype == DType::f64 ? ncclFloat64
                                                          : ncclInt32;
    nccl_.check(nccl_.all_reduce(row.data, row.data, row.cols, type, ncclSum, communicator_, queue));
    // A fault of the network would leave the kernel waiting for ever, and with it cudaStreamSynchronize.
    cudaError_t progress = cudaErrorNotReady;
    while ((progress = cudaStreamQuery(queue)) == cudaErrorNotReady) {
      ncclResult_t status = ncclSuccess;
      nccl_.check(nccl_.async_error(communicator_, &status));
      nccl_.check(status);
    }
    gpu::check(progress, "a sum over the ranks");
  }

 private:
  const Nccl& nccl_ = Nccl::get();
  gpu::PrimaryContext gpu_;
  ncclComm_t communicator_ = nullptr;
};

bool have_own_gpus(Communicator& communicator, const DeviceId& own) {
  std::vector<DeviceId> all = communicator.gather(own);
  std::ranges::sort(all);
  return std::ranges::adjacent_find(all) == all.end();
}

}  // namespace

std::unique_ptr<GpuLink> link_gpus(Communicator& communicator, const BackendInfo& own,
                                   std::string& why_none) {
  const char* variable = std::getenv("HFOPT_NCCL");
  if (communicator.any(variable != nullptr && std::string_view(variable) == "0")) {
    why_none = "HFOPT_NCCL is 0";
  } else if (!have_own_gpus(communicator, own.id)) {
    why_none = "some share a GPU, which NCCL does not allow";
  } else if (communicator.any(!Nccl::get().is_loaded())) {
    why_none = "libnccl.so.2 was not found";
  } else {
    const gpu::DeviceScope scope{gpu::PrimaryContext(own.gpu_index)};
    ncclUniqueId id{};
    if (communicator.place().rank == 0) Nccl::get().check(Nccl::get().make_id(&id));
    id = communicator.gather(id).front();
    return communicator.or_abort(
        [&] { return std::make_unique<NcclLink>(communicator.place(), own.gpu_index, id); });
  }
  return nullptr;
}

}  // namespace hf

#else

std::unique_ptr<hf::GpuLink> hf::link_gpus(Communicator& /*communicator*/, const BackendInfo& /*own*/,
                                           std::string& why_none) {
  why_none = "this build was made without nccl.h";
  return nullptr;
}

#endif
