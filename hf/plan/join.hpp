#pragma once

#include "hf/api/network.hpp"

namespace hf {

/// A net on the host.
struct WeightedNet {
  Architecture architecture;
  std::vector<double> parameters;
  std::string name{};
  double share = 1;
};

/// One net whose outputs are the sum of those chains' outputs, each times its share. Their hidden layers lie
/// side by side, under their names, and one last layer takes them all.
WeightedNet join(const std::vector<WeightedNet>& nets);

/// As to_string, but it only names the parts of a net that was joined.
std::string describe_joined(const Architecture& architecture);

}  // namespace hf
