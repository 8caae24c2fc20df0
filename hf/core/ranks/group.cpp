#include "hf/api/group.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/factories.hpp"
#include "hf/core/base/host_threads.hpp"
#include "hf/core/base/machine.hpp"
#include "hf/core/ranks/communicator.hpp"

namespace hf {
namespace {

/// Each core is divided among the ranks that may run on it, and the quota among all on the machine. All ranks
/// take the smallest share, since the number of threads decides how sums are rounded.
int fair_threads(Communicator& communicator) {
  const CoreSet own = affinity_mask();
  const std::vector<CoreSet> masks = communicator.gather_on_machine(own);
  double cores = 0;
  for (int core = 0; core < most_threads; ++core) {
    const auto users = std::ranges::count_if(masks, [&](const CoreSet& mask) { return mask[core]; });
    cores += own[core] ? 1 / static_cast<double>(users) : 0;
  }
  const double share = std::min(cores, std::ceil(cpu_quota()) / static_cast<double>(masks.size()));
  constexpr double rounding = 1e-6;
  return std::ranges::min(
      communicator.gather(std::clamp(static_cast<int>(share + rounding), 1, host_threads(0))));
}

}  // namespace

int Group::rank() const { return Communicator::of(*this).place().rank; }
int Group::size() const { return Communicator::of(*this).place().size; }
void Group::together(const std::function<void()>& work) const { Communicator::of(*this).together(work); }

void share_memory(Communicator& communicator, const BackendHandle& backend) {
  const DeviceId own = BackendAccess::backend(backend).info().id;
  BackendAccess::allowance(backend).usual_memory /=
      static_cast<double>(std::ranges::count(communicator.gather_on_machine(own), own));
}

BackendHandle make_backend(BackendOptions options, const Group& group) {
  Communicator& communicator = Communicator::of(group);
  if (communicator.place().size == 1) return make_backend(options);
  return communicator.together([&] {
    const int threads = fair_threads(communicator);
    if (options.threads == 0) options.threads = threads;
    const int gpus = options.device == Device::cpu ? 0 : static_cast<int>(survey_gpus().descriptions.size());
    const int devices = options.gpu_index >= 0 ? std::max(gpus - options.gpu_index, 1) : 1;
    options.gpu_index += communicator.place().local_rank % devices;
    BackendHandle handle = make_backend(options);
    share_memory(communicator, handle);
    return handle;
  });
}

}  // namespace hf
