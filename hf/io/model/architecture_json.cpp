#include <set>

#include <fmt/format.h>

#include "hf/core/base/names.hpp"
#include "hf/io/model/model_json.hpp"
#include "hf/net/graph/graph.hpp"
#include "hf/net/graph/rules.hpp"

namespace hf {
namespace {

/// In the order of Cell.
constexpr std::array<std::string_view, 5> layer_types{"dense", "elman", "leaky", "gru", "lstm"};

Json to_json(const ActivationRule& rule) {
  Json json{{"name", rule.name}};
  if (rule.is_custom()) json["custom"] = true;
  if (rule.kind == ActivationKind::soft_lif) {
    const auto& [sigma, tau_rc, tau_ref, amplitude] = rule.soft_lif;
    json.update({{"sigma", sigma}, {"tau_rc", tau_rc}, {"tau_ref", tau_ref}, {"amplitude", amplitude}});
  }
  return json;
}

Json to_json(const LossRule& rule) {
  Json json{{"name", rule.name}};
  if (rule.is_custom()) json["custom"] = true;
  if (rule.kind == LossKind::huber) json["delta"] = rule.delta;
  return json;
}

Json to_json(const Layer& layer) {
  // With this binding, a new field of Layer does not compile until it is stored.
  const auto& [width, activation, cell, time_constants, learns_initial_state, name, from, adds, learns_bias] =
      layer;
  Json json{{"name", name},
            {"type", layer_types.at(static_cast<std::size_t>(cell))},
            {"from", from},
            {"width", width},
            {"activation", to_json(rule_of(activation))}};
  if (!adds.empty()) json["adds"] = adds;
  if (!learns_bias) json["learns_bias"] = false;
  if (cell != Cell::none) json["learns_initial_state"] = learns_initial_state;
  if (cell == Cell::leaky) json["time_constants"] = time_constants;
  return json;
}

/// Finds the functions that a file names, and notes the custom ones that it cannot.
class PartFinder {
 public:
  explicit PartFinder(const CustomParts& parts) : parts_(parts) {}

  Activation activation(const Json& json) {
    if (json.value("custom", false)) return custom("activation", json.at("name"), parts_.activations);
    if (json.at("name") != "soft_lif") return Activation::named(json.at("name").get<std::string>());
    return soft_lif({json.at("sigma"), json.at("tau_rc"), json.at("tau_ref"), json.at("amplitude")});
  }

  Loss loss(const Json& json) {
    if (json.value("custom", false)) return custom("loss", json.at("name"), parts_.losses);
    return json.at("name") == "huber" ? huber_loss(json.at("delta"))
                                      : Loss::named(json.at("name").get<std::string>());
  }

  void require_all_found() const {
    require(missing_.empty(),
            "it uses {}, which only your program has; load it there, with that among the CustomParts",
            fmt::join(missing_, " and "));
  }

 private:
  template <class Part>
  Part custom(std::string_view what, const std::string& name, const std::vector<Part>& given) {
    const auto matches = [&](const Part& part) { return rule_of(part).is_custom() && part.name() == name; };
    require(std::ranges::count_if(given, matches) <= 1, "the custom {} '{}' is given twice", what, name);
    if (const auto found = std::ranges::find_if(given, matches); found != given.end()) return *found;
    missing_.insert(fmt::format("the custom {} '{}'", what, name));
    return {};
  }

  const CustomParts& parts_;
  std::set<std::string> missing_;
};

}  // namespace

Json to_json(const Architecture& architecture) {
  const Architecture whole = spelled_out(architecture);
  Json json{{"inputs", whole.inputs},
            {"layers", Json::array()},
            {"output", whole.layers.back().name},
            {"loss", to_json(rule_of(whole.loss))}};
  for (const Layer& layer : whole.layers) json["layers"].push_back(to_json(layer));
  for (const LossTerm& term : whole.terms) {
    Json& entry = json["terms"].emplace_back(
        Json{{"layer", term.layer}, {"loss", to_json(rule_of(term.loss))}, {"weight", term.weight}});
    if (term.level) entry["level"] = *term.level;
  }
  return json;
}

Architecture parse_architecture(const Json& json, const CustomParts& parts) {
  using Names = std::vector<std::string>;
  PartFinder finder(parts);
  Architecture architecture{.inputs = json.at("inputs"), .loss = finder.loss(json.at("loss"))};
  for (const Json& layer : json.at("layers")) {
    architecture.layers.push_back(
        {layer.at("width"), finder.activation(layer.at("activation")),
         enumerator_named<Cell>("layer type", layer.at("type").get<std::string>(), layer_types),
         layer.value("time_constants", std::vector<double>()), layer.value("learns_initial_state", false),
         layer.at("name"), layer.at("from").get<Names>(), layer.value("adds", Names()),
         layer.value("learns_bias", true)});
    require(!architecture.layers.back().from.empty(), "layer '{}' has no source",
            architecture.layers.back().name);
  }
  require(!architecture.layers.empty() && json.at("output") == architecture.layers.back().name,
          "its output is not its last layer");
  for (const Json& entry : json.value("terms", Json::array())) {
    architecture.terms.push_back({entry.at("layer"), finder.loss(entry.at("loss")), entry.at("weight")});
    if (entry.contains("level")) architecture.terms.back().level = entry.at("level").get<double>();
  }
  finder.require_all_found();
  return without_defaults(architecture);
}

}  // namespace hf
