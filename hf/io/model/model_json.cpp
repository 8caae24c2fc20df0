#include "hf/io/model/model_json.hpp"

#include "hf/core/base/names.hpp"
#include "hf/io/file/json.hpp"

namespace hf {
namespace {

Json variables_to_json(const std::vector<Variable>& variables) {
  Json list = Json::array();
  for (const Variable& variable : variables) {
    Json& entry = list.emplace_back(Json{{"name", variable.name}, {"index", variable.index}});
    if (variable.classes.empty()) {
      entry.update({{"mean", variable.mean}, {"scale", variable.scale}});
    } else {
      entry["classes"] = variable.classes;
    }
    if (!variable.shares.empty()) entry["shares"] = variable.shares;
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
      variable.shares = entry.value("shares", std::vector<double>());
    } else {
      entry.at("mean").get_to(variable.mean);
      entry.at("scale").get_to(variable.scale);
    }
  }
  return variables;
}

}  // namespace

std::string to_json(const ModelDescription& description) {
  Json json{{"dtype", to_string(description.dtype)},
            {"architecture", to_json(description.architecture)},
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
    if (preprocessing->has_decimal_commas) stored["decimal_commas"] = true;
  }
  // A name that is not UTF-8 must not cost the user a trained model.
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

ModelDescription parse_description(const std::string& json, const CustomParts& parts) {
  const Json root = parse_shallow_json<Json>(json);

  ModelDescription description;
  description.dtype = enumerator_named<DType>("dtype", root.at("dtype").get<std::string>(),
                                              std::array<std::string_view, 2>{"f32", "f64"});
  description.architecture = parse_architecture(root.at("architecture"), parts);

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
                                 stored.value("warm_up", Index{0}),
                                 stored.value("decimal_commas", false)};
    require(description.preprocessing->fits(description.architecture), "its columns do not fit its network");
  }
  return description;
}

}  // namespace hf
