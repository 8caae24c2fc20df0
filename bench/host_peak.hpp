#pragma once

#include <cmath>
#include <fstream>
#include <string>

#include <malloc.h>

namespace hf::bench {

/// How far the process's resident memory, mapped files included, has risen since this was made.
class HostPeak {
 public:
  HostPeak() {
    malloc_trim(0);
    std::ofstream("/proc/self/clear_refs") << 5;  // Linux then forgets the peak.
    before_ = status_bytes("VmRSS:");
  }

  double bytes() const { return status_bytes("VmHWM:") - before_; }

 private:
  static double status_bytes(std::string_view field) {
    std::ifstream status("/proc/self/status");
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with(field)) return 1024 * std::stod(line.substr(field.size()));
    }
    return NAN;
  }

  double before_ = 0;
};

}  // namespace hf::bench
