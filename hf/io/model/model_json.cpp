#include "hf/io/model/model_json.hpp"

#include "hf/core/base/names.hpp"
#include "hf/io/file/json.hpp"
#include "hf/io/model/timing_json.hpp"

namespace hf {
namespace {

/// In the order of Feature::Kind.
constexpr std::array<std::string_view, 5> feature_kinds{"missing", "asinh", "sine", "cosine", "weekday"};

Json to_json(const Variable& variable) {
  Json entry{{"name", variable.name}, {"index", variable.index}};
  if (variable.classes.empty()) {
    entry.update({{"mean", variable.mean}, {"scale", variable.scale}});
  } else {
    entry["classes"] = variable.classes;
  }
  if (!variable.shares.empty()) entry["shares"] = variable.shares;
  if (variable.omits_rare_categories) entry["omits_rare_categories"] = true;
  if (!variable.class_weights.empty()) entry["class_weights"] = variable.class_weights;
  if (variable.date_format) entry["date_format"] = *variable.date_format;
  if (!variable.missing_codes.empty()) entry["missing_codes"] = variable.missing_codes;
  if (std::isfinite(variable.low)) entry.update({{"low", variable.low}, {"high", variable.high}});
  if (variable.is_clipped) entry["clipped"] = true;
  for (const auto& [kind, constant, mean, scale] : variable.features) {
    entry["features"].push_back({{"kind", feature_kinds.at(static_cast<std::size_t>(kind))},
                                 {"constant", constant},
                                 {"mean", mean},
                                 {"scale", scale}});
  }
  return entry;
}

Json variables_to_json(const std::vector<Variable>& variables) {
  Json list = Json::array();
  for (const Variable& variable : variables) list.push_back(to_json(variable));
  return list;
}

Json to_json(const ErrorBars& bars) {
  Json json{{"digest", bars.digest}};
  for (const auto& [variance, slope, leverage_factor, quantiles] : bars.targets) {
    json["targets"].push_back({{"variance", variance},
                               {"slope", slope},
                               {"leverage_factor", leverage_factor},
                               {"quantiles", quantiles}});
  }
  for (const auto& [input, edges, slope_deviations] : bars.extrapolations)
    json["extrapolations"].push_back(
        {{"input", input}, {"edges", edges}, {"slope_deviations", slope_deviations}});
  return json;
}

ErrorBars parse_error_bars(const Json& json) {
  ErrorBars bars{json.at("digest"), {}, {}};
  for (const Json& entry : json.at("targets")) {
    bars.targets.push_back(
        {entry.at("variance"), entry.at("slope"), entry.at("leverage_factor"), entry.at("quantiles")});
    require(!bars.targets.back().quantiles.empty(), "its error bars have no quantiles");
  }
  for (const Json& entry : json.value("extrapolations", Json::array()))
    bars.extrapolations.push_back({entry.at("input"), entry.at("edges"), entry.at("slope_deviations")});
  return bars;
}

Variable parse_column(const Json& entry, Index table_columns) {
  Variable variable{entry.at("name"), entry.at("index")};
  require(variable.index >= 0 && variable.index < table_columns, "column '{}' has an impossible position",
          variable.name);
  return variable;
}

Variable parse_variable(const Json& entry, Index table_columns) {
  using Numbers = std::vector<double>;
  Variable variable = parse_column(entry, table_columns);
  if (entry.contains("classes")) {
    entry.at("classes").get_to(variable.classes);
    variable.shares = entry.value("shares", Numbers());
    variable.omits_rare_categories = entry.value("omits_rare_categories", false);
    variable.class_weights = entry.value("class_weights", Numbers());
  } else {
    entry.at("mean").get_to(variable.mean);
    entry.at("scale").get_to(variable.scale);
    if (entry.contains("date_format")) variable.date_format = entry.at("date_format").get<std::string>();
    variable.missing_codes = entry.value("missing_codes", Numbers());
    variable.low = entry.value("low", variable.low);
    variable.high = entry.value("high", variable.high);
    variable.is_clipped = entry.value("clipped", false);
  }
  for (const Json& feature : entry.value("features", Json::array())) {
    variable.features.push_back(
        {enumerator_named<Feature::Kind>("feature", feature.at("kind").get<std::string>(), feature_kinds),
         feature.at("constant"), feature.at("mean"), feature.at("scale")});
  }
  return variable;
}

std::vector<Variable> parse_variables(const Json& list, Index table_columns) {
  std::vector<Variable> variables;
  for (const Json& entry : list) variables.push_back(parse_variable(entry, table_columns));
  return variables;
}

}  // namespace

std::string to_json(const ModelDescription& description) {
  Json json{{"dtype", to_string(description.dtype)},
            {"architecture", hf::to_json(description.architecture)},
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
    add_timing(*preprocessing, stored);
    if (preprocessing->has_decimal_commas) stored["decimal_commas"] = true;
    if (preprocessing->weights) stored["weights"] = to_json(*preprocessing->weights);
    if (!preprocessing->equations.empty()) stored["equations"] = preprocessing->equations;
    for (const auto& [name, value] : preprocessing->unknowns)
      stored["unknowns"].push_back({{"name", name}, {"value", value}});
  }
  if (description.error_bars) json["error_bars"] = to_json(*description.error_bars);
  if (description.is_placeholder) json["placeholder"] = true;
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
    parse_timing(stored, *description.preprocessing);
    if (stored.contains("weights"))
      description.preprocessing->weights = parse_variable(stored.at("weights"), columns);
    description.preprocessing->equations = stored.value("equations", std::vector<std::string>());
    for (const Json& unknown : stored.value("unknowns", Json::array()))
      description.preprocessing->unknowns.push_back({unknown.at("name"), unknown.at("value")});
    if (root.contains("error_bars")) description.error_bars = parse_error_bars(root.at("error_bars"));
    description.is_placeholder = root.value("placeholder", false);
    require(description.preprocessing->fits(description.architecture), "its columns do not fit its network");
  }
  return description;
}

}  // namespace hf
