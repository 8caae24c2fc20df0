#include "hf/core/memory_limit.hpp"

#include <algorithm>
#include <fstream>

#include <sys/resource.h>
#include <unistd.h>

#include "hf/core/require.hpp"

namespace hf {
namespace {

double measure_host_memory() {
  double bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  // The two versions of Linux's control groups. Without a limit the first holds a word, and the second 2^63.
  for (const char* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (double limit = 0; std::ifstream(path) >> limit) bytes = std::min(bytes, limit);
  }
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0)
    bytes = std::min(bytes, static_cast<double>(limit.rlim_cur));
  return bytes;
}

}  // namespace

double host_memory() {
  static const double bytes = measure_host_memory();
  return bytes;
}

void require_memory(double needed, double available, Device device, std::string_view what,
                    std::string_view remedy) {
  require(needed <= available, "{} needs at least {:.3g} GB, but {} has {:.3g} GB; {}", what, needed / 1e9,
          device == Device::gpu ? "the GPU" : "this machine", available / 1e9, remedy);
}

}  // namespace hf
