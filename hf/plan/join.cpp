#include "hf/plan/join.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace hf {
namespace {

constexpr std::string_view joining_layer = "ensemble";

}  // namespace

WeightedNet join(const std::vector<WeightedNet>& nets) {
  if (nets.size() == 1 && nets.front().share == 1) return nets.front();
  const Architecture& ends = nets.front().architecture;
  const Index outputs = ends.layers.back().width;
  WeightedNet all{{.inputs = ends.inputs, .loss = ends.loss}, {}};
  Layer last{.width = outputs, .name = std::string(joining_layer)};
  std::vector<Matrix> last_weights;  // From each of its sources. The linear nets share one.
  std::vector<double> last_bias(outputs);

  for (const WeightedNet& net : nets) {
    std::string source = "input";
    Index width = ends.inputs;
    for (std::size_t k = 0; k + 1 < net.architecture.layers.size(); ++k) {
      Layer& layer = all.architecture.layers.emplace_back(net.architecture.layers[k]);
      layer.from = {source};
      source = layer.name = fmt::format("{}.{}", net.name, k);
      width = layer.width;
    }
    auto own = net.parameters.end() - outputs * (width + 1);
    all.parameters.insert(all.parameters.end(), net.parameters.begin(), own);
    const auto place = std::ranges::find(last.from, source) - last.from.begin();
    if (place == std::ssize(last.from)) {
      last.from.push_back(source);
      last_weights.emplace_back(outputs, width);
    }
    for (double& weight : last_weights[place]) weight += net.share * *own++;
    for (double& bias : last_bias) bias += net.share * *own++;
  }

  for (Index row = 0; row < outputs; ++row) {
    for (Matrix& weights : last_weights)
      std::copy_n(&weights(row, 0), weights.cols(), std::back_inserter(all.parameters));
  }
  std::ranges::copy(last_bias, std::back_inserter(all.parameters));
  all.architecture.layers.push_back(std::move(last));
  if (last_weights.size() == 1) all.architecture = ends;
  return all;
}

std::string describe_joined(const Architecture& architecture) {
  const Layer& last = architecture.layers.back();
  if (last.name != joining_layer) return to_string(architecture);
  std::vector<std::string> names;
  names.reserve(last.from.size());
  for (const std::string& source : last.from)
    names.push_back(source == "input" ? "linear" : source.substr(0, source.find('.')));
  return fmt::format("{} inputs, the weighted mean of {} nets ({}), {} loss", architecture.inputs,
                     names.size(), fmt::join(names, ", "), architecture.loss.name());
}

}  // namespace hf
