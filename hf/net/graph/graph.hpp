#pragma once

#include <map>
#include <string>
#include <vector>

#include "hf/api/architecture.hpp"

namespace hf {

/// Whatever has outputs: a layer, by its position in the architecture, or one of the two below.
using Node = Index;
inline constexpr Node input_node = -1, plant_node = -2;

inline constexpr std::string_view input_name = "input", plant_name = "plant";

/// With every layer's name and sources, and every term's layer.
Architecture spelled_out(Architecture architecture);
/// The reverse: with none of those that would be the same if they were left out.
Architecture without_defaults(Architecture architecture);

/// The connections of an architecture, by position instead of by name.
class Graph {
 public:
  struct Vertex {
    std::string name;
    std::string label;  ///< For messages.
    std::vector<Node> sources{}, addends{};
  };

  /// Throws InputError for names that are unknown or not unique, for a cycle, and for a layer that no loss
  /// depends on.
  explicit Graph(const Architecture& architecture);

  const Vertex& operator[](Node layer) const { return vertices_[layer]; }
  /// The layers, each after those that it reads.
  const std::vector<Node>& order() const { return order_; }
  const std::vector<Node>& reverse_order() const { return reverse_order_; }

  /// The layer of that name, or the input. Otherwise it throws an InputError that starts with `who`.
  Node find(std::string_view name, std::string_view who) const;
  /// As `find`, but the input is no layer.
  Node find_layer(std::string_view name, std::string_view who) const;

  Node node_of(const LossTerm& term) const;

  std::string label_of(Node node) const {
    return node == input_node ? "the input" : node == plant_node ? "the plant" : vertices_[node].label;
  }

 private:
  std::vector<Node> find_each(const std::vector<std::string>& names, const std::string& who) const;
  std::vector<Node> layers_read_by(Node layer) const;
  void sort();
  [[noreturn]] void reject_cycle(const std::vector<Index>& waiting) const;
  void require_all_used(const std::vector<LossTerm>& terms) const;

  std::vector<Vertex> vertices_;
  std::map<std::string, Node, std::less<>> nodes_{{std::string(input_name), input_node}};
  std::vector<Node> order_, reverse_order_;
};

/// Throws an InputError that names the layer, unless every size, cell and loss term can be built.
void validate(const Architecture& architecture, const Graph& graph);

}  // namespace hf
