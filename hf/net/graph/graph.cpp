#include "hf/net/graph/graph.hpp"

#include <algorithm>
#include <set>

#include "hf/core/base/names.hpp"

namespace hf {
namespace {

std::string default_name(Node layer) { return fmt::format("layers.{}", layer); }

}  // namespace

Architecture spelled_out(Architecture architecture) {
  std::string previous(input_name);
  for (Node k = 0; Layer & layer : architecture.layers) {
    if (layer.name.empty()) layer.name = default_name(k);
    if (layer.from.empty()) layer.from = {previous};
    previous = layer.name;
    ++k;
  }
  for (LossTerm& term : architecture.terms) {
    if (term.layer.empty()) term.layer = previous;
  }
  return architecture;
}

Architecture without_defaults(Architecture architecture) {
  architecture = spelled_out(std::move(architecture));
  std::string previous(input_name);
  for (Node k = 0; Layer & layer : architecture.layers) {
    if (layer.from == std::vector{previous}) layer.from.clear();
    previous = layer.name;
    if (layer.name == default_name(k++)) layer.name.clear();
  }
  return architecture;
}

Graph::Graph(const Architecture& architecture) {
  require(!architecture.layers.empty(), "an architecture needs at least one layer");
  const Architecture whole = spelled_out(architecture);
  for (Node k = 0; k < std::ssize(whole.layers); ++k) {
    const std::string& name = whole.layers[k].name;
    require(is_plain_name(name) && name != input_name && name != plant_name && !name.starts_with("hfopt."),
            "layer {} (from 0) is named '{}', but a name must be printable ASCII, and not '{}', '{}' or "
            "'hfopt.*'",
            k, name, input_name, plant_name);
    const auto [known, is_new] = nodes_.emplace(name, k);
    require(is_new, "layers {} and {} (from 0) are both named '{}'", known->second, k, name);
    vertices_.push_back({name, name == default_name(k) ? fmt::format("layer {} (from 0)", k)
                                                       : fmt::format("layer '{}'", name)});
  }
  for (Node k = 0; k < std::ssize(whole.layers); ++k) {
    vertices_[k].sources = find_each(whole.layers[k].from, vertices_[k].label + " reads");
    vertices_[k].addends = find_each(whole.layers[k].adds, vertices_[k].label + " adds");
  }
  sort();
  require_all_used(whole.terms);
}

Node Graph::find(std::string_view name, std::string_view who) const {
  if (const auto found = nodes_.find(name); found != nodes_.end()) return found->second;
  constexpr std::size_t most_names = 20;
  std::string known;
  for (std::size_t k = 0; k < std::min(vertices_.size(), most_names); ++k) known += ", " + vertices_[k].name;
  reject("{} '{}', which does not exist; there are: {}{}{}", who, name, input_name, known,
         vertices_.size() > most_names ? ", ..." : "");
}

Node Graph::find_layer(std::string_view name, std::string_view who) const {
  require(name != input_name, "{} '{}', which is no layer", who, name);
  return find(name, who);
}

Node Graph::node_of(const LossTerm& term) const {
  if (term.layer.empty()) return std::ssize(vertices_) - 1;
  return term.layer == plant_name ? plant_node : find_layer(term.layer, "a loss term is on");
}

std::vector<Node> Graph::find_each(const std::vector<std::string>& names, const std::string& who) const {
  std::vector<Node> nodes;
  for (const std::string& name : names) {
    require(std::ranges::count(names, name) == 1, "{} '{}' twice", who, name);
    nodes.push_back(find(name, who));
  }
  return nodes;
}

std::vector<Node> Graph::layers_read_by(Node layer) const {
  std::vector<Node> read = vertices_[layer].sources;
  read.insert(read.end(), vertices_[layer].addends.begin(), vertices_[layer].addends.end());
  std::erase(read, input_node);
  return read;
}

// Kahn's algorithm. Of the layers that are ready it takes the first, so a list that is in order stays so.
void Graph::sort() {
  std::vector<Index> waiting(vertices_.size());
  std::vector<std::vector<Node>> readers(vertices_.size());
  std::set<Node> ready;
  for (Node layer = 0; layer < std::ssize(vertices_); ++layer) {
    for (const Node source : layers_read_by(layer)) {
      readers[source].push_back(layer);
      ++waiting[layer];
    }
    if (waiting[layer] == 0) ready.insert(layer);
  }
  while (!ready.empty()) {
    order_.push_back(ready.extract(ready.begin()).value());
    for (const Node reader : readers[order_.back()]) {
      if (--waiting[reader] == 0) ready.insert(reader);
    }
  }
  if (order_.size() < vertices_.size()) reject_cycle(waiting);
  reverse_order_.assign(order_.rbegin(), order_.rend());
}

// A layer that is still waiting reads another such, so going back far enough ends on a cycle.
void Graph::reject_cycle(const std::vector<Index>& waiting) const {
  const auto step_back = [&](Node layer) {
    const std::vector<Node> read = layers_read_by(layer);
    return *std::ranges::find_if(read, [&](Node source) { return waiting[source] > 0; });
  };
  Node start = std::ranges::max_element(waiting) - waiting.begin();
  for (std::size_t k = 0; k < vertices_.size(); ++k) start = step_back(start);
  std::string cycle = fmt::format("'{}'", vertices_[start].name);
  Node layer = start;
  do {
    cycle += layer == start ? " reads" : ", which reads";
    layer = step_back(layer);
    cycle += fmt::format(" '{}'", vertices_[layer].name);
  } while (layer != start);
  reject("the layers have a cycle: {}; to read its own previous step, a layer needs a cell", cycle);
}

void Graph::require_all_used(const std::vector<LossTerm>& terms) const {
  std::vector<bool> is_used(vertices_.size());
  is_used.back() = true;
  for (const LossTerm& term : terms) {
    if (const Node node = node_of(term); node != plant_node) is_used[node] = true;
  }
  for (const Node layer : reverse_order_) {
    require(is_used[layer],
            "{} leads nowhere: no layer reads it, it is not the last, and it has no loss term",
            label_of(layer));
    for (const Node source : layers_read_by(layer)) is_used[source] = true;
  }
}

}  // namespace hf
