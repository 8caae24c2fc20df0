#include "hf/core/group.hpp"

#include <algorithm>
#include <thread>

#include "hf/core/backend_access.hpp"
#include "hf/core/factories.hpp"
#include "hf/core/host_threads.hpp"
#include "hf/core/team.hpp"

namespace hf {
namespace {

/// The same on all ranks, since the number of threads decides how sums are rounded.
int fair_threads(Team& team) {
  const int share = static_cast<int>(std::thread::hardware_concurrency()) / team.place().local_size;
  return std::ranges::min(team.gather(std::clamp(share, 1, host_threads(0))));
}

}  // namespace

int Group::rank() const { return Team::of(*this).place().rank; }
int Group::size() const { return Team::of(*this).place().size; }
void Group::together(const std::function<void()>& work) const { Team::of(*this).together(work); }

BackendHandle make_backend(BackendOptions options, const Group& group) {
  Team& team = Team::of(group);
  if (team.place().size == 1) return make_backend(options);
  return team.together([&] {
    const Place& place = team.place();
    const int threads = fair_threads(team);
    if (options.threads == 0) options.threads = threads;
    const int gpus = options.device == Device::cpu ? 0 : static_cast<int>(survey_gpus().descriptions.size());
    const int devices = options.gpu_index >= 0 ? std::max(gpus - options.gpu_index, 1) : 1;
    options.gpu_index += place.local_rank % devices;
    BackendHandle handle = make_backend(options);
    const auto sharers = static_cast<double>(ceil_div(place.local_size, devices));
    BackendAccess::allowance(handle).usual_memory /= sharers;
    return handle;
  });
}

}  // namespace hf
