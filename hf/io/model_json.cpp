#include "hf/io/model_json.hpp"

#include <nlohmann/json.hpp>

#include "hf/core/names.hpp"

namespace hf {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* input_name = "input";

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

std::vector<Variable> parse_variables(const Json& list, Index table_columns) {
  std::vector<Variable> variables;
  for (const Json& entry : list) {
    Variable& variable = variables.emplace_back(Variable{entry.at("name"), entry.at("index")});
    require(variable.index >= 0 && variable.index < table_columns, "column '{}' has an impossible position",
            variable.name);
    if (entry.contains("classes")) {
      entry.at("classes").get_to(variable.classes);
    } else {
      entry.at("mean").get_to(variable.mean);
      entry.at("scale").get_to(variable.scale);
    }
  }
  return variables;
}

bool fits(const Preprocessing& preprocessing, const Architecture& architecture) {
  if (preprocessing.targets.empty()) return false;
  std::vector<Index> positions;
  for (const Variable& input : preprocessing.inputs) positions.push_back(input.index);
  for (const Variable& target : preprocessing.targets) positions.push_back(target.index);
  std::ranges::sort(positions);
  const Loss& loss = architecture.loss;
  const auto target_fits = [&](const Variable& target) {
    if (loss == softmax_loss()) return preprocessing.targets.size() == 1;
    return target.classes.size() == (loss == logistic_loss() && preprocessing.is_classification() ? 2 : 0);
  };
  return std::ranges::adjacent_find(positions) == positions.end() &&
         std::ssize(preprocessing.inputs) == architecture.inputs &&
         preprocessing.outputs(loss) == architecture.layers.back().width &&
         std::ranges::all_of(preprocessing.targets, target_fits);
}

void parse_layers(const Json& graph, ModelDescription& description) {
  std::string previous = input_name;
  for (const Json& layer : graph.at("layers")) {
    const std::string name = layer.at("name");
    require(layer.at("type") == "dense" &&
                layer.at("from").get<std::vector<std::string>>() == std::vector{previous},
            "layer '{}' is not a dense layer that follows the one before", name);
    description.architecture.layers.push_back(
        {layer.at("width"), Activation::named(layer.at("activation").at("name").get<std::string>())});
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
    layers.push_back({{"name", description.layer_names[k]},
                      {"type", "dense"},
                      {"from", Json::array({previous})},
                      {"width", architecture.layers[k].width},
                      {"activation", {{"name", architecture.layers[k].activation.name()}}}});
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
                                 parse_variables(stored.at("targets"), columns), columns,
                                 stored.at("has_names")};
    require(fits(*description.preprocessing, description.architecture), "its columns do not fit its network");
  }
  return description;
}

}  // namespace hf
