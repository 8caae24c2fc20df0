// Containers, Slurm and systemd set their limits through Linux's control groups. A process is in one group of
// each hierarchy, and the limits of all groups above that one bind it too. The files are described in the
// kernel's Documentation/admin-guide/cgroup-v2.rst and cgroup-v1/.

#include "hf/core/base/machine.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

namespace hf {
namespace {

/// The folders of the process's groups and of all above them, in version 2 and in version 1's hierarchy for
/// that controller. A container sees only the top ones of those, and the others do not exist.
std::vector<std::filesystem::path> control_groups(const std::string& controller) {
  const char* made_up = std::getenv("HFOPT_SYSTEM_ROOT");
  const std::filesystem::path root = made_up == nullptr ? "/" : made_up, mount = root / "sys/fs/cgroup";
  std::vector<std::filesystem::path> folders{mount, mount / controller};
  std::ifstream list(root / "proc/self/cgroup");
  for (std::string number, controllers, path;
       std::getline(list, number, ':') && std::getline(list, controllers, ':') && std::getline(list, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find("," + controller + ",") == std::string::npos)
      continue;
    std::filesystem::path folder = controllers.empty() ? mount : mount / controller;
    for (const auto& name : std::filesystem::path(path).relative_path()) folders.push_back(folder /= name);
  }
  return folders;
}

/// The first two numbers of a file. Where there is no limit, it holds "max" or -1, and they are 0.
std::array<double, 2> limits_in(const std::filesystem::path& file) {
  std::array<double, 2> numbers{};
  std::ifstream(file) >> numbers[0] >> numbers[1];
  return numbers[0] > 0 ? numbers : std::array<double, 2>{};
}

double measure_cpu_quota() {
  double cores = INFINITY;
  for (const std::filesystem::path& group : control_groups("cpu")) {
    const std::array version_1{limits_in(group / "cpu.cfs_quota_us")[0],
                               limits_in(group / "cpu.cfs_period_us")[0]};
    for (const auto [quota, period] : {limits_in(group / "cpu.max"), version_1}) {
      if (quota > 0 && period > 0) cores = std::min(cores, quota / period);
    }
  }
  return cores;
}

double measure_host_memory() {
  double bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  for (const std::filesystem::path& group : control_groups("memory")) {
    for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      if (const double limit = limits_in(group / file)[0]; limit > 0) bytes = std::min(bytes, limit);
    }
  }
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0)
      bytes = std::min(bytes, static_cast<double>(limit.rlim_cur));
  }
  return bytes;
}

}  // namespace

CoreSet affinity_mask() {
  cpu_set_t allowed{};
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return CoreSet().set();  // There are more cores.
  CoreSet mask;
  for (int core = 0; core < most_threads; ++core) mask[core] = CPU_ISSET(core, &allowed);
  return mask;
}

double cpu_quota() {
  static const double cores = measure_cpu_quota();
  return cores;
}

int usable_cores() {
  return static_cast<int>(std::ceil(std::min(static_cast<double>(affinity_mask().count()), cpu_quota())));
}

double host_memory() {
  static const double bytes = measure_host_memory();
  return bytes;
}

}  // namespace hf
