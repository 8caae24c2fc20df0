#include "hf/io/model_json.hpp"

#include <nlohmann/json.hpp>

#include "hf/core/names.hpp"

namespace hf {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* input_name = "input";
/// In the order of Cell.
constexpr std::array<std::string_view, 5> layer_types{"dense", "elman", "leaky", "gru", "lstm"};

Json variables_to_json(const std::vector<Variable>& variables) {
  Json list = Json::array();
  for (const Variable& variable : variables) {
    Json& entry = list.emplace_back(Json{{"name", variable.name}, {"index", variable.index}});
    if (variable.classes.empty()) {
      entry.update({{"mean", variable.mean}, {"scale", variable.scale}});
    } else {
      entry["classes"] = variable.classes;
    }
  }
  return list;
}

Variable parse_column(const Json& entry, Index table_columns) {
  Variable variable{entry.at("name"), entry.at("index")};
  require(variable.index >= 0 && variable.index < table_columns, "column '{}' has an impossible position",
          variable.name);
  return variable;
}

std::vector<Variable> parse_variables(const Json& list, Index table_columns) {
  std::vector<Variable> variables;
  for (const Json& entry : list) {
    Variable& variable = variables.emplace_back(parse_column(entry, table_columns));
    if (entry.contains("classes")) {
      entry.at("classes").get_to(variable.classes);
    } else {
      entry.at("mean").get_to(variable.mean);
      entry.at("scale").get_to(variable.scale);
    }
  }
  return variables;
}

void parse_layers(const Json& graph, ModelDescription& description) {
  std::string previous = input_name;
  for (const Json& layer : graph.at("layers")) {
    const std::string name = layer.at("name");
    require(layer.at("from").get<std::vector<std::string>>() == std::vector{previous},
            "layer '{}' does not follow the one before", name);
    description.architecture.layers.push_back(
        {layer.at("width"), Activation::named(layer.at("activation").at("name").get<std::string>()),
         enumerator_named<Cell>("layer type", layer.at("type").get<std::string>(), layer_types),
         layer.value("time_constants", std::vector<double>()), layer.value("learns_initial_state", false)});
    description.layer_names.push_back(previous = name);
  }
  require(!description.layer_names.empty() && graph.at("output") == previous,
          "its output is not its last layer");
}

}  // namespace

std::string to_json(const ModelDescription& description) {
  const Architecture& architecture = description.architecture;
  Json layers = Json::array();
  std::string previous = input_name;
  for (std::size_t k = 0; k < architecture.layers.size(); ++k) {
    const Layer& layer = architecture.layers[k];
    Json& entry = layers.emplace_back(Json{{"name", description.layer_names[k]},
                                           {"type", layer_types.at(static_cast<std::size_t>(layer.cell))},
                                           {"from", Json::array({previous})},
                                           {"width", layer.width},
                                           {"activation", {{"name", layer.activation.name()}}}});
    if (layer.cell != Cell::none) entry["learns_initial_state"] = layer.learns_initial_state;
    if (layer.cell == Cell::leaky) entry["time_constants"] = layer.time_constants;
    previous = description.layer_names[k];
  }
  Json json{{"dtype", to_string(description.dtype)},
            {"architecture",
             {{"inputs", architecture.inputs},
              {"layers", layers},
              {"output", previous},
              {"loss", {{"name", architecture.loss.name()}}}}},
            {"preprocessing", nullptr}};
  if (const auto& preprocessing = description.preprocessing) {
    json["preprocessing"] = {{"table_columns", preprocessing->table_columns},
                             {"has_names", preprocessing->has_names},
                             {"inputs", variables_to_json(preprocessing->inputs)},
                             {"targets", variables_to_json(preprocessing->targets)}};
    Json& stored = json["preprocessing"];
    if (preprocessing->sequence)
      stored["sequence"] = {{"name", preprocessing->sequence->name},
                            {"index", preprocessing->sequence->index}};
    if (preprocessing->horizon > 0) stored["horizon"] = preprocessing->horizon;
    if (preprocessing->warm_up > 0) stored["warm_up"] = preprocessing->warm_up;
  }
  // A name that is not UTF-8 must not cost the user a trained model.
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

ModelDescription parse_description(const std::string& json) {
  const Json root = Json::parse(json);
  const Json& graph = root.at("architecture");
  ModelDescription description;
  description.dtype = enumerator_named<DType>("dtype", root.at("dtype").get<std::string>(),
                                              std::array<std::string_view, 2>{"f32", "f64"});
  description.architecture.inputs = graph.at("inputs");
  description.architecture.loss = Loss::named(graph.at("loss").at("name").get<std::string>());
  parse_layers(graph, description);

  if (const Json& stored = root.at("preprocessing"); !stored.is_null()) {
    const Index columns = stored.at("table_columns");
    description.preprocessing = {parse_variables(stored.at("inputs"), columns),
                                 parse_variables(stored.at("targets"), columns),
                                 columns,
                                 stored.at("has_names"),
                                 stored.contains("sequence")
                                     ? std::optional(parse_column(stored.at("sequence"), columns))
                                     : std::nullopt,
                                 stored.value("horizon", Index{0}),
                                 stored.value("warm_up", Index{0})};
    require(description.preprocessing->fits(description.architecture), "its columns do not fit its network");
  }
  return description;
}

}  // namespace hf
